// A page with the indicator, under a strict CSP and Trusted Types. In it, `indicator` and `parts(name)` are globals.

import assert from 'node:assert/strict';
import { after } from 'node:test';
import { call, openClient, SLOW_RETRY } from '../support/client-page.js';
import { Site } from '../support/site.js';
import { openProfile } from '../support/suite.js';
import { until } from '../support/until.js';

const CSP = "default-src 'none'; script-src 'self'; connect-src 'self'; require-trusted-types-for 'script'";

const pageWith = (attributes) => ({
  headers: { 'Content-Security-Policy': `${CSP}; worker-src 'self'; img-src data:` },
  body: `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
    <meta name="color-scheme" content="light dark"><title>Test</title><link rel="icon" href="data:,">
    <main><h1>Notes</h1><sync-queue-indicator ${attributes}></sync-queue-indicator></main>`,
});

const profile = await openProfile();
after(() => profile.close());

/** @param options.first runs in the page before the element is defined */
export async function open(t, options = {}) {
  const { config = SLOW_RETRY, files, signIn = true, attributes = 'open', first = () => {} } = options;
  const site = await Site.start(t, { config, files: { '/': pageWith(attributes), ...files } });
  const page = await openClient(t, profile, site.url);
  await page.evaluate(first);
  await page.evaluate(async () => {
    window.violations = [];
    addEventListener('securitypolicyviolation', ({ violatedDirective }) => violations.push(violatedDirective));
    await import('/outbox/outbox-element.js');
    window.indicator = document.querySelector('sync-queue-indicator');
    window.parts = (name) =>
      [...indicator.shadowRoot.querySelectorAll(`[part~=${name}]`)].filter((part) => part.checkVisibility());
    // The page's own Trusted Types policy covers the worker's URL.
    const url = trustedTypes.createPolicy('app', { createScriptURL: String }).createScriptURL('/sw.js');
    window.start = () => swManager.register(url);
  });
  if (signIn) await page.evaluate(() => start().then(() => swManager.setToken('T1', 'Home')));
  return { site, page };
}

// biome-ignore lint/performance/useDomNodeTextContent: only what is shown counts
export const text = (page) => page.evaluate(() => parts('card')[0].innerText.trim());

/** The text of each part with that name that is shown. */
export const texts = (page, name) => page.evaluate((name) => parts(name).map((part) => part.textContent), name);

/** The part that has the focus, and the preview of its row. */
export const focused = (page) =>
  page.evaluate(() => {
    const element = indicator.shadowRoot.activeElement;
    const preview = element?.closest('[part=write]')?.querySelector('[part=preview]').textContent;
    return [[...(element?.part ?? [])].at(-1), preview].filter(Boolean).join(' ');
  });

/** Waits until `read` gives that value, or text that matches it. */
export async function becomes(read, expected) {
  const compare = expected instanceof RegExp ? assert.match : assert.deepEqual;
  let mismatch;
  const check = async () => {
    mismatch = await read()
      .then((actual) => compare(actual, expected))
      .catch((error) => error);
    return !mismatch;
  };
  await until(check).catch(() => assert.fail(mismatch));
}

export const shows = (page, pattern) => becomes(() => text(page), pattern);
export const lists = (page, previews) => becomes(() => texts(page, 'preview'), previews);

/** Clicks the first part with that name, or the first `within` another part. */
export async function click(page, name, { within, ...options } = {}) {
  const selector = `>>> ${within ? `[part~=${within}] ` : ''}[part~=${name}]:not([hidden])`;
  await page.waitForSelector(selector, { visible: true });
  await page.$eval(selector, (element) => element.scrollIntoView({ block: 'nearest' }));
  await page.click(selector, options);
}

export const enqueue = (page, path, text, fields) =>
  call(page, 'enqueue', { url: `/api/${path}`, method: 'PUT', body: { text }, ...fields });

export const pause = (page, paused = true) => call(page, 'setSettings', { paused });

/** Leaves one failed write for each text. */
export async function fail(page, site, previews) {
  site.answer(...previews.map(() => 422));
  for (const [index, preview] of previews.entries()) await enqueue(page, `notes/${index}`, preview);
  await shows(page, new RegExp(`^${previews.length} changes? needs? attention`));
}
