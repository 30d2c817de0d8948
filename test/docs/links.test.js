// Checks that the Markdown's links lead somewhere, and that the reference names the whole API. It needs no browser.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { test } from 'node:test';

const root = new URL('../../', import.meta.url);
const read = (path) => readFileSync(new URL(path, root), 'utf8');
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const withoutCodeBlocks = (markdown) => markdown.replace(/^ *```[\s\S]*?^ *```/gm, '');

/** The anchors that GitHub gives a page's headings. A repeated heading gets -1, -2 and so on. */
function anchorsOf(page) {
  const slugs = captures(withoutCodeBlocks(read(page)), /^#+ (.+)$/gm).map((heading) =>
    heading
      .replace(/\]\([^)]*\)/g, '')
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, i) => {
    const repeats = slugs.slice(0, i).filter((earlier) => earlier === slug).length;
    return repeats ? `${slug}-${repeats}` : slug;
  });
}

function relativeLinksOf(page) {
  const prose = withoutCodeBlocks(read(page)).replace(/`[^`\n]*`/g, '');
  const links = [/\]\(([^)\s]+)/g, /^\[[^\]]+\]: (\S+)/gm, /\b(?:src|href)="([^"]+)"/g];
  return links.flatMap((pattern) => captures(prose, pattern)).filter((link) => !/^[a-z]+:/.test(link));
}

function resolves(link, page) {
  const target = new URL(link, new URL(page, root));
  if (!existsSync(target)) return false;
  if (!target.hash || !target.pathname.endsWith('.md')) return true;
  return anchorsOf(target).includes(decodeURIComponent(target.hash.slice(1)));
}

test('every relative link and heading anchor resolves', () => {
  const pages = execFileSync('git', ['ls-files', '*.md'], { cwd: root, encoding: 'utf8' }).trim().split('\n');
  const links = pages.flatMap((page) => relativeLinksOf(page).map((link) => ({ page, link })));
  assert.ok(links.length > 0, 'no links were found');
  const broken = links.filter(({ page, link }) => !resolves(link, page)).map(({ page, link }) => `${page}: ${link}`);
  assert.deepEqual(broken, []);
});

function membersOf(source, name) {
  const [body = ''] = captures(read(source), new RegExp(`^export interface ${name}\\b.*\\n([\\s\\S]*?)^}`, 'gm'));
  return captures(body, /^ {2}(\w+)[?:(<]/gm);
}

function assertNamedIn(page, names) {
  assert.ok(names.length > 0, 'no names were found in the source');
  const code = captures(withoutCodeBlocks(read(`docs/reference/${page}`)), /`([^`\n]+)`/g);
  const words = new Set(code.join(' ').match(/\w+/g));
  const missing = names.filter((name) => !words.has(name));
  assert.deepEqual(missing, []);
}

for (const [page, source, interfaces] of [
  ['config.md', 'web/protocol/config.ts', ['Config', 'Route', 'RetryPolicy', 'Pull', 'HookWrite']],
  ['collections.md', 'web/protocol/config.ts', ['Collection']],
  ['client.md', 'web/client/index.ts', ['SwManager']],
  ['messages.md', 'web/protocol/messages.ts', ['Exchanges', 'NewWrite']],
  ['messages.md', 'web/protocol/events.ts', ['QueueStatus']],
  ['messages.md', 'web/protocol/write.ts', ['ListedWrite', 'WriteDetail']],
]) {
  for (const name of interfaces) {
    test(`${page} names every member of ${name}`, () => assertNamedIn(page, membersOf(source, name)));
  }
}

test('messages.md names every type of reply and event', () => {
  assertNamedIn(
    'messages.md',
    captures(read('web/protocol/messages.ts') + read('web/protocol/events.ts'), /type: '(\w+)'/g),
  );
});
