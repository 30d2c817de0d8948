/** Reads from a GraphQL document which fields a mutation's answer has. */

/** Fields by their name in the answer. A field with no selection of its own is null. */
export type Selection = Map<string, Selection | null>;

const TOKEN = /"""(?:\\"""|[\s\S])*?"""|"(?:\\.|[^"\\])*"|#.*|\.\.\.\s*(?:on\s+)?\w*|[@$]?\w+|[{}():]/g;

/** The names and braces of a document, without arguments, directives, comments and aliased names. */
function outline(document: string): string[] {
  const kept: string[] = [];
  let depth = 0;
  let previous = '';
  for (const token of document.match(TOKEN) ?? []) {
    if (token === '(') depth++;
    else if (token === ')') depth--;
    else if (depth === 0 && !/^[#@]/.test(token)) {
      if (token !== ':' && previous !== ':') kept.push(token);
      previous = token;
    }
  }
  return kept;
}

/** Takes tokens up to the closing brace. Named fragments are not followed. */
function readSelection(tokens: string[], fields: Selection = new Map()): Selection {
  for (let name = tokens.shift(); name && name !== '}'; name = tokens.shift()) {
    const opens = tokens[0] === '{';
    if (opens) tokens.shift();
    if (!name.startsWith('...')) fields.set(name, opens ? readSelection(tokens) : null);
    else if (opens) readSelection(tokens, fields);
  }
  return fields;
}

/** The selection of the mutation with that name, or else of the first. */
export function mutationSelection(document: string, operationName?: string): Selection {
  const tokens = outline(document);
  while (tokens.length > 0) {
    const [kind, name] = tokens.splice(0, tokens.indexOf('{') + 1);
    const fields = readSelection(tokens);
    if (kind === 'mutation' && (!operationName || name === operationName)) return fields;
  }
  return new Map();
}
