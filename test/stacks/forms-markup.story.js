// The forms preset's reading of markup, with samples written after the frameworks that are not run here.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bundle } from '../support/client-page.js';

const source = bundle(`import * as csrf from './web/presets/forms/csrf.ts';
  import * as html from './web/presets/forms/html.ts';
  Object.assign(exported, csrf, html);`);
const exported = {};
new Function('exported', source)(exported);
const { csrfOfPage, sessionOf, withCsrf, showsErrors, showsForm } = exported;

const post = (body, headers) => new Request('http://127.0.0.1/notes', { method: 'POST', body, headers });

test('the CSRF value is found in a page, and not in its text', () => {
  const pages = [
    '<input name="authenticity_token" value="of one form"><meta content="V" name="csrf-token">',
    `<input type='hidden' name='_token' value='V'>`,
    '<input name="__RequestVerificationToken" type="hidden" value="V" />',
    `<body hx-headers='{"X-CSRFToken": "V"}'>`,
    '<!-- <input name=_token value=old> --><p>&lt;input name=_token value=no&gt;<input name=_token value=V>',
  ];
  for (const page of pages) assert.equal(csrfOfPage(page), 'V', page);
  assert.equal(csrfOfPage('<p>hx-headers "X-CSRFToken": "no"'), undefined);
});

test('a value of an unknown kind names no session', () => {
  for (const value of ['ab12'.repeat(16), `${'Zz'.repeat(43)}==`, '']) assert.equal(sessionOf(value), undefined);
  assert.equal(sessionOf('Zz'.repeat(20)), 'Zz'.repeat(20));
});

test('renewing changes the value and no other byte', async () => {
  const headers = { 'Content-Type': 'application/x-www-form-urlencoded', 'X-CSRF-Token': 'old' };
  const renewed = await withCsrf(post('my_token=a%20b+%e9&authenticity_token=old&t=é', headers), 'a+/=');
  assert.equal(await renewed.text(), 'my_token=a%20b+%e9&authenticity_token=a%2B%2F%3D&t=é');
  assert.equal(renewed.headers.get('x-csrf-token'), 'a+/=');
  const text = await withCsrf(post('_token=mine', { 'Content-Type': 'text/plain' }), 'new');
  assert.equal(await text.text(), '_token=mine');
});

test('only a new mark counts as an error', () => {
  const fields = new URLSearchParams({ text: 'a & b' });
  const form = '<input name="text" value="a &amp; b">';
  const before = `<p class="error"></p>${form}`;
  const refused = [
    '<input name="text" class="form-control is-invalid">',
    '<div class="field_with_errors">',
    '<span class="text-danger field-validation-error">Required</span>',
    '<input name="text" aria-invalid="true">',
    `<p class="error">Too short</p>${form}`,
  ];
  const accepted = [
    before,
    '<tr class="error"><td>A note about an error',
    `<p>class="errorlist"</p><script>'<p class="errorlist">'</script>${form}`,
    '<input name="text" class="invalid:border-red" aria-invalid="false">',
  ];
  for (const html of refused) assert.equal(showsErrors(html, before, fields), true, html);
  for (const html of accepted) assert.equal(showsErrors(html, before, fields), false, html);
  assert.equal(showsForm(form, fields, true), true);
  assert.equal(showsForm('<textarea name="text">\na &#38; b</textarea>', fields, true), true);
  assert.equal(showsForm('<li>a &amp; b</li><input name="text" value="">', fields, true), false);
});
