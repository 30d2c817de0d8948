// Finds the CSS that a supported browser lacks.

import { parse, walk } from 'css-tree';
import { data, judge } from './support.js';

const { properties, selectors, types, 'at-rules': atRules } = data.css;

/**
 * What is inside `@supports` has been tested for, and is not checked.
 * @param {string} source
 * @returns {import('./support.js').Finding[]}
 */
export function checkStyles(source) {
  /** @type {import('./support.js').Finding[]} */
  const findings = [];
  walk(parse(source, { parseCustomProperty: true }), function (node) {
    if (node.type === 'Atrule' && node.name === 'supports') return walk.skip;
    findings.push(...checkNode(node, this));
    return undefined;
  });
  return findings;
}

/**
 * @param {import('css-tree').CssNode} node
 * @param {import('css-tree').WalkContext} within
 */
function checkNode(node, within) {
  switch (node.type) {
    case 'Atrule':
      return judge(`@${node.name}`, [atRules?.[node.name]]);
    case 'Feature':
      return judge(`(${node.name})`, [atRules?.media?.[node.name]]);
    case 'Rule':
    case 'NestingSelector':
      return within.rule ? judge('nesting', [selectors?.nesting]) : [];
    case 'PseudoClassSelector':
    case 'PseudoElementSelector':
      // A prefixed selector is meant for one engine.
      return node.name.startsWith('-') ? [] : judge(`:${node.name}`, [selectors?.[node.name]]);
    case 'Declaration':
      return judge(node.property, [properties?.[node.property]]);
    case 'Identifier': {
      const property = within.declaration?.property ?? '';
      return judge(`${property}: ${node.name}`, [properties?.[property]?.[node.name]]);
    }
    case 'Function':
      return judge(`${node.name}()`, [types?.[node.name], ...Object.values(types ?? {}).map(member(node.name))]);
    case 'Dimension':
      return judge(`the unit ${node.unit}`, [types?.length?.[node.unit]]);
    default:
      return [];
  }
}

/** @param {string} name */
function member(name) {
  return (/** @type {object} */ type) => /** @type {import('./support.js').Feature} */ (type)[name];
}
