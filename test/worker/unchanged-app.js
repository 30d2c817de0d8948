// One user's actions on a page that knows nothing of the outbox: online with no worker, then offline with one.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import jsonServer from 'json-server';
import { forward } from '../support/forward.js';
import { Site } from '../support/site.js';
import { inAll, openProfile, topic } from '../support/suite.js';
import { Tab } from '../support/tab.js';

const files = { '/app': readFileSync(new URL('../fixtures/crud-page.html', import.meta.url)) };
const config = `{ routes: [{ prefix: '/api/', collections: ['projects', 'tasks'] }] }`;

const firstData = () => ({
  projects: [
    { id: 1, name: 'House' },
    { id: 2, name: 'Work' },
  ],
  tasks: [
    { id: 1, title: 'Sweep', done: true, projectId: 1 },
    { id: 2, title: 'Paint', done: false, projectId: 1, colour: 'green' },
    { id: 3, title: 'Invoice', done: true, projectId: 2 },
    { id: 4, title: 'Report', done: false, projectId: 2 },
    { id: 5, title: 'Call', done: false, projectId: 2 },
    { id: 6, title: 'Mend', done: false, projectId: 1 },
  ],
});

// An action is a button's label, and after a colon what is typed first. The outbox neither sorts records anew nor
// moves them between pages, so the script adds and deletes on a list's last page only.
const TOUR = ['Next', 'Done', 'To do', 'House', 'Work', 'Everything'];
const SCRIPT = {
  online: TOUR,
  offline: [
    ...['Paint', 'Rename: Paint the door', 'Report', 'Tick', 'Next', 'Call', 'Delete'],
    ...['Add project: Garden', 'Add task: Dig', 'Rename: Dig the bed', 'Add task: Sow', 'Rename project: Allotment'],
    ...['Add project: Mistake', 'Delete project', ...TOUR],
  ],
  restarted: [
    ...['Allotment', 'Sow', 'Tick', 'Move: Work', 'Add task: Typo', 'Delete'],
    ...['House', 'Rename project: Home', 'Everything', 'Next', 'Done', 'To do', 'Work', 'Allotment', 'Dig the bed'],
  ],
  // The page has not been loaded again, so it still holds the ids that it was given offline.
  delivered: ['Tick', 'Add task: Water', 'Everything', 'Next', 'Done', 'To do', 'Work'],
};

async function startServer(t) {
  const router = jsonServer.router(firstData());
  const server = jsonServer
    .create()
    .use(jsonServer.defaults({ logger: false }))
    .use('/api', router)
    .listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  const site = await Site.start(t, { config, files });
  site.rule = (arrival) => forward({ origin: `http://127.0.0.1:${server.address().port}` }, arrival);
  return { site, data: () => withoutIds(router.db.getState()) };
}

function withoutIds({ projects, tasks }) {
  const nameOf = (wanted) => projects.find(({ id }) => id === wanted).name;
  return {
    projects: projects.map(({ id: _, ...project }) => project),
    tasks: tasks.map(({ id: _, projectId, ...task }) => ({ ...task, project: nameOf(projectId) })),
  };
}

/** Runs in the page. Gives the screen as it is, and after each action. */
async function perform(actions) {
  const main = document.querySelector('main');
  const screens = [];
  for (const action of ['', ...actions]) {
    const [label, typed = ''] = action.split(': ');
    const button = [...main.querySelectorAll('button')].find(({ textContent }) => textContent === label);
    main.querySelector('input').value = typed;
    button?.click();
    while (main.getAttribute('aria-busy') === 'true') {
      await new Promise((resolve) => new MutationObserver(resolve).observe(main, { attributes: true }));
    }
    const parts = [...main.querySelectorAll('[role=alert], nav button, h1, li, footer, article')];
    const texts = parts.map(({ textContent }) => textContent).filter(Boolean);
    screens.push(`${action} -> ${label && !button ? 'Error: no such button' : texts.join(' | ')}`);
  }
  return screens;
}

async function openApp(profile, site) {
  const page = await profile.browser.newPage();
  await page.goto(`${site.url}/app`);
  return page;
}

async function withNoWorker(t, profile) {
  const { site, data } = await startServer(t);
  const page = await openApp(profile, site);
  const screens = {};
  for (const [part, actions] of Object.entries(SCRIPT)) {
    if (part === 'restarted') await page.goto(`${site.url}/app`);
    screens[part] = await page.evaluate(perform, actions);
  }
  return { screens, data: data() };
}

topic('An unchanged app', () => {
  inAll('shows the same screens offline, across a browser restart, and leaves the same data', async (t) => {
    const profile = await openProfile();
    t.after(() => profile.close());
    const { site, data } = await startServer(t);
    await Tab.open(null, profile, site);

    const expected = await withNoWorker(t, profile);
    assert.doesNotMatch(JSON.stringify(expected.screens), /Error|undefined/);
    const play = async (page, part) =>
      assert.deepEqual(await page.evaluate(perform, SCRIPT[part]), expected.screens[part]);

    const first = await openApp(profile, site);
    await play(first, 'online');
    site.down = true;
    await play(first, 'offline');

    await profile.kill();
    await profile.start();
    const second = await openApp(profile, site);
    await play(second, 'restarted');
    assert.deepEqual(data(), withoutIds(firstData()));

    site.down = false;
    const tab = await Tab.open(null, profile, site);
    await tab.tell('FLUSH_QUEUE');
    await tab.drained();
    await play(second, 'delivered');
    assert.deepEqual(data(), expected.data);
    assert.doesNotMatch(site.arrivals.map(({ text }) => text).join(), /Mistake|Typo/);
  });
});
