import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

function check(t, files) {
  const cwd = mkdtempSync(join(tmpdir(), 'compat-'));
  t.after(() => rmSync(cwd, { recursive: true }));
  for (const [name, source] of Object.entries(files)) writeFileSync(join(cwd, name), source);
  const script = fileURLToPath(new URL('check.js', import.meta.url));
  return spawnSync(process.execPath, [script, ...Object.keys(files)], { cwd, encoding: 'utf8' });
}

test('newer APIs and styles fail, each with the browsers that lack it', (t) => {
  const { status, stderr } = check(t, {
    'a.js': 'URL.canParse(a); Response.json(a); Promise.withResolvers(); a.bytes(); requestIdleCallback(a);',
    'a.css': 'a { --ink: light-dark(red, blue); field-sizing: content; & b:has(i) { top: 0 } } @starting-style {}',
  });
  assert.equal(status, 1);
  assert.match(stderr, /^a\.js: URL\.canParse is missing from safari 16\.4, chrome 111$/m);
  const scripts = ['Response.json', 'Promise.withResolvers', '.bytes', 'requestIdleCallback'];
  for (const name of [...scripts, 'light-dark()', 'field-sizing', 'nesting', ':has', '@starting-style']) {
    assert.ok(stderr.includes(`: ${name} is missing`), `${name} is not reported`);
  }
});

test('newer syntax fails', (t) => {
  const { status, stderr } = check(t, { 'a.js': '/[a--b]/v' });
  assert.equal(status, 1);
  assert.match(stderr, /SyntaxError/);
});

test('what is old enough, allowed or inside @supports passes', (t) => {
  const { status, stderr } = check(t, {
    'a.js': 'new Response(a).json(); navigator.locks.request(a); registration.sync?.register(a);',
    'a.css': 'a { display: grid } @supports (color: light-dark(red, blue)) { a { color: light-dark(red, blue) } }',
  });
  assert.equal(stderr, '');
  assert.equal(status, 0);
});
