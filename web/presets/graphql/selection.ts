/** Reads from a GraphQL request which fields a mutation's answer has, and with which arguments. */

export type Values = Record<string, unknown>;

export interface GraphqlRequest {
  query: string;
  operationName?: string | null;
  variables?: Values | null;
}

export interface Field {
  /** Its name in the schema. */
  name: string;
  args: Values;
  /** Empty for a scalar. */
  selection: Selection;
}

/** Fields by their name in the answer. */
export type Selection = Map<string, Field>;

/** A token, or what a pair of brackets holds, led by the opening one. */
type Node = string | Node[];

const TOKEN = /"""(?:\\"""|[\s\S])*?"""|"(?:\\.|[^"\\])*"|#.*|\.\.\.|-?\d[\w.+-]*|[@$]?\w+|[{}()[\]:]/g;

function nest(tokens: string[]): Node[] {
  const nodes: Node[] = [];
  for (let token = tokens.pop(); token && !'})]'.includes(token); token = tokens.pop()) {
    if ('{(['.includes(token)) nodes.push([token, ...nest(tokens)]);
    else if (token[0] !== '#') nodes.push(token);
  }
  return nodes;
}

/** Takes the next node if it is that kind of bracket, and gives what it holds. */
const takeGroup = (nodes: Node[], bracket: string): Node[] | undefined =>
  nodes[0]?.[0] === bracket ? (nodes.shift() as Node[]).slice(1) : undefined;

function readValue(node: Node, variables: Values): unknown {
  if (typeof node !== 'string') {
    const [bracket, ...items] = node;
    return bracket === '[' ? items.map((item) => readValue(item, variables)) : readPairs(items, variables);
  }
  if (node[0] === '$') return variables[node.slice(1)];
  try {
    return JSON.parse(node);
  } catch {
    // It is an enum's value, or a string in a form that JSON lacks.
    return node[0] === '"' ? undefined : node;
  }
}

function readPairs(nodes: Node[], variables: Values): Values {
  const values: Values = {};
  for (let i = 0; i + 2 < nodes.length; i += 3) values[String(nodes[i])] = readValue(nodes[i + 2] as Node, variables);
  return values;
}

/** Each operation and fragment, with its first two words. */
function readDefinitions(document: string): { kind?: Node; name?: Node; body: Node[] }[] {
  const nodes = nest((document.match(TOKEN) ?? []).reverse());
  const definitions = [];
  while (nodes.length > 0) {
    const end = nodes.findIndex((node) => node[0] === '{');
    const [kind, name] = nodes.splice(0, end < 0 ? nodes.length : end);
    definitions.push({ kind, name, body: takeGroup(nodes, '{') ?? [] });
  }
  return definitions;
}

/** The selection of the mutation with that name, or else of the first, with its fragments spread. */
export function mutationSelection({ query, operationName, variables: given }: GraphqlRequest): Selection {
  const definitions = readDefinitions(query);
  const variables = given ?? {};
  const bodyOf = (kind: string, name?: Node | null) =>
    definitions.find((found) => found.kind === kind && (!name || found.name === name))?.body ?? [];
  const takeArguments = (nodes: Node[]) => readPairs(takeGroup(nodes, '(') ?? [], variables);

  /** Takes a field's or a fragment's directives, and says whether they leave it in. */
  function takeDirectives(nodes: Node[]): boolean {
    let included = true;
    while (nodes[0]?.[0] === '@') {
      const [name, args] = [nodes.shift(), takeArguments(nodes)];
      if (name === '@skip' ? args.if === true : name === '@include' && args.if === false) included = false;
    }
    return included;
  }

  /** `within` has the fragments that are being spread, so that one which holds itself comes to an end. */
  function read([...nodes]: Node[], selection: Selection, within: Node[]): Selection {
    while (nodes.length > 0) {
      const key = String(nodes.shift());
      if (key === '...') {
        if (nodes[0] === 'on') nodes.splice(0, 2);
        const name = /^\w/.test(nodes[0]?.[0] as string) ? (nodes.shift() as Node) : '';
        const included = takeDirectives(nodes);
        const body = name ? bodyOf('fragment', name) : (takeGroup(nodes, '{') ?? []);
        if (included && !(name && within.includes(name))) read(body, selection, [...within, name]);
      } else {
        const name = nodes[0] === ':' ? String(nodes.splice(0, 2)[1]) : key;
        const [args, included, body] = [takeArguments(nodes), takeDirectives(nodes), takeGroup(nodes, '{')];
        if (!included) continue;
        const field = selection.get(key) ?? { name, args, selection: new Map() };
        selection.set(key, field);
        read(body ?? [], field.selection, within);
      }
    }
    return selection;
  }

  return read(bodyOf('mutation', operationName), new Map(), []);
}
