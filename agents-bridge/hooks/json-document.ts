import {
  type ArrayNode,
  type DocumentNode,
  type ElementNode,
  evaluate,
  type MemberNode,
  type ObjectNode,
  parse,
  type Token,
  type ValueNode,
} from '@humanwhocodes/momoa';

export type JsonPath = readonly (string | number)[];
type Container = ObjectNode | ArrayNode;
type Child = MemberNode | ElementNode;
type Edit = readonly [start: number, end: number, text: string];

const startOf = (node: Child | ValueNode | Token): number => node.loc.start.offset;
const endOf = (node: Child | ValueNode | Token): number => node.loc.end.offset;
const isComment = (token: Token): boolean => token.type.endsWith('Comment');

function childrenOf(node: ValueNode | undefined): Child[] {
  if (node?.type === 'Object') return node.members;
  return node?.type === 'Array' ? node.elements : [];
}

function childAt(
  node: ValueNode | undefined,
  step: string | number | undefined,
): Child | undefined {
  if (node?.type === 'Array') return typeof step === 'number' ? node.elements[step] : undefined;
  if (node?.type !== 'Object') return undefined;
  // Of two equal keys, the agents' parsers take the last.
  return node.members.findLast(({ name }) => name.type === 'String' && name.value === step);
}

function parseTree(text: string): DocumentNode {
  return parse(text, { mode: 'jsonc', allowTrailingCommas: true, tokens: true });
}

/**
 * JSON with comments, edited in place. Unlike the editors that libraries offer, it never reformats
 * a neighbour or drops its comment, so `remove` undoes `append` to the byte.
 */
export class JsonDocument {
  text: string;
  edited = false;
  #tree: DocumentNode;
  readonly #newline: string;
  readonly #indentUnit: string;

  /** Throws, with a line and column, if `text` is not JSON. */
  constructor(text: string) {
    this.text = text;
    this.#tree = parseTree(text);
    this.#newline = /\r\n|\n|\r/.exec(text)?.[0] ?? '\n';
    this.#indentUnit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  }

  get(path: JsonPath): unknown {
    const node = this.#find(path);
    return node && evaluate(node);
  }

  /** The text of an object or array that holds no value, else `null`. */
  emptyText(path: JsonPath): string | null {
    const node = this.#find(path);
    if (node?.type !== 'Object' && node?.type !== 'Array') return null;
    return childrenOf(node).length === 0 ? this.text.slice(startOf(node), endOf(node)) : null;
  }

  /** Appends to the array at `path`, making it, and the objects above it, where missing. */
  append(path: readonly string[], value: unknown): void {
    let depth = path.length;
    let addition = value;
    while (!this.#find(path.slice(0, depth))) {
      addition = depth === path.length ? [addition] : { [path[depth] as string]: addition };
      depth--;
    }
    const parent = this.#find(path.slice(0, depth)) as Container;
    const label = depth === path.length ? '' : `${JSON.stringify(path[depth])}: `;
    this.#add(parent, label, addition);
  }

  /** Puts `json` in place of the value at `path`. */
  replace(path: JsonPath, json: string): void {
    const node = this.#find(path);
    if (node) this.#apply([startOf(node), endOf(node), json]);
  }

  remove(path: JsonPath): void {
    const child = childAt(this.#find(path.slice(0, -1)), path.at(-1));
    if (!child) return;
    const before = this.#tokens.filter((token) => endOf(token) <= startOf(child));
    const previous = before.at(-1) as Token;
    const comma = [this.#codeAfter(child), before.findLast((token) => !isComment(token))].find(
      (token) => token?.type === 'Comma',
    );
    // Without its line break, a line comment would swallow what follows the child.
    const keepBreak =
      previous.type === 'LineComment' && !/^,?[\r\n]/.test(this.text.slice(endOf(child)));
    const edits: Edit[] = [[keepBreak ? startOf(child) : endOf(previous), endOf(child), '']];
    if (comma) edits.push([startOf(comma), endOf(comma), '']);
    this.#apply(...edits.sort((a, b) => a[0] - b[0]));
  }

  #add(parent: Container, label: string, value: unknown): void {
    const last = childrenOf(parent).at(-1);
    const close = endOf(parent) - 1;
    const at = endOf(this.#tokens.findLast((token) => endOf(token) <= close) as Token);
    const oneLine = parent.loc.start.line === parent.loc.end.line;
    const outerBreak = this.#newline + this.#indentOf(parent);
    const lineBreak =
      last && last.loc.start.line > parent.loc.start.line
        ? this.#newline + this.#indentOf(last)
        : outerBreak + this.#indentUnit;
    const spread = JSON.stringify(value, null, this.#indentUnit).replaceAll('\n', lineBreak);
    const entry =
      last && oneLine ? ` ${label}${JSON.stringify(value)}` : lineBreak + label + spread;
    if (!last) this.#apply([at, at, oneLine ? entry + outerBreak : entry]);
    else if (this.#codeAfter(last)?.type === 'Comma') this.#apply([at, at, `${entry},`]);
    else this.#apply([endOf(last), endOf(last), ','], [at, at, entry]);
  }

  get #tokens(): Token[] {
    return this.#tree.tokens ?? [];
  }

  #codeAfter(child: Child): Token | undefined {
    return this.#tokens.find((token) => startOf(token) >= endOf(child) && !isComment(token));
  }

  #indentOf(node: Child | ValueNode): string {
    const line = this.text.slice(startOf(node) - node.loc.start.column + 1, startOf(node));
    return /^[ \t]*/.exec(line)?.[0] ?? '';
  }

  #find(path: JsonPath): ValueNode | undefined {
    let node: ValueNode | undefined = this.#tree.body;
    for (const step of path) node = childAt(node, step)?.value;
    return node;
  }

  /** `edits` are in the order of the text. Parsing again means that no broken text gets out. */
  #apply(...edits: Edit[]): void {
    for (const [start, end, text] of edits.reverse()) {
      this.text = this.text.slice(0, start) + text + this.text.slice(end);
    }
    this.#tree = parseTree(this.text);
    this.edited = true;
  }
}
