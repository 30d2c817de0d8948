// Finds the syntax and APIs in a script that a supported browser lacks.

import { parse } from 'acorn';
import { full } from 'acorn-walk';
import { data, judge } from './support.js';

/** @typedef {import('./support.js').Feature} Feature */

const globals = /** @type {Map<string, Feature>} */ (
  new Map(Object.entries({ ...data.api, ...data.javascript.builtins }))
);

// An interface that a browser lacks is left out: a script can only reach it through a name that is reported.
const members = /** @type {Map<string, Feature[]>} */ (new Map());
for (const owner of globals.values()) {
  if (judge('', [owner]).length > 0) continue;
  for (const [name, member] of Object.entries(owner)) {
    members.set(name, [...(members.get(name) ?? []), /** @type {Feature} */ (member)]);
  }
}

/**
 * A bundle has no types, so `value.name` passes if any interface has a member of that name in all the browsers.
 * @param {string} source
 * @returns {import('./support.js').Finding[]}
 * @throws {SyntaxError} If the syntax is newer than ES2022, the last edition that every supported browser has in full.
 */
export function checkScript(source) {
  /** @type {import('./support.js').Finding[]} */
  const findings = [];
  full(parse(source, { ecmaVersion: 2022, sourceType: 'module' }), (node) => {
    if (node.type === 'Identifier') findings.push(...judge(node.name, [globals.get(node.name)]));
    if (node.type === 'CallExpression' && node.callee.type === 'Identifier') {
      findings.push(...judge(node.callee.name, [data.api.Window?.[node.callee.name]]));
    }
    if (node.type === 'MemberExpression') findings.push(...checkMember(node));
  });
  return findings;
}

/** @param {import('acorn').MemberExpression} node */
function checkMember({ object, property, computed }) {
  if (computed || property.type !== 'Identifier') return [];
  const { name } = property;
  if (object.type === 'Identifier') {
    const owner = globals.get(object.name);
    const member = owner?.[`${name}_static`] ?? owner?.[name];
    if (member) return judge(`${object.name}.${name}`, [member]);
  }
  return judge(`.${name}`, [...(members.get(name) ?? []), globals.get(name)]);
}
