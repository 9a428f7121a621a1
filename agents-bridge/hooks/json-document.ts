import {
  createScanner,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';

export type JsonPath = readonly (string | number)[];
type Span = Pick<Node, 'offset' | 'length'>;
type Edit = readonly [start: number, end: number, text: string];

const LINE_BREAK = /\r\n|\n|\r/;

const endOf = ({ offset, length }: Span): number => offset + length;

/** An element of an array, or a property of an object with its name. */
function childAt(node: Node | undefined, step: string | number | undefined): Node | undefined {
  if (node?.type === 'array') return typeof step === 'number' ? node.children?.[step] : undefined;
  // Of two equal keys, the agents' parsers take the last.
  return node?.children?.findLast(({ children }) => children?.[0]?.value === step);
}

function treeOf(text: string): Node {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (!errors[0]) return tree as Node;
  const lines = text.slice(0, errors[0].offset).split(LINE_BREAK);
  const place = `line ${lines.length}, column ${(lines.at(-1) ?? '').length + 1}`;
  throw new Error(`${printParseErrorCode(errors[0].error)} at ${place}`);
}

/**
 * JSON with comments, edited in place. Unlike the editors that libraries offer, it never reformats
 * a neighbour or drops its comment, so `remove` undoes `append` to the byte.
 */
export class JsonDocument {
  edited = false;
  private tree: Node;
  private readonly newline: string;
  private readonly indentUnit: string;

  /** Throws, with a line and column, if `text` is not JSON. */
  constructor(public text: string) {
    this.tree = treeOf(text);
    this.newline = LINE_BREAK.exec(text)?.[0] ?? '\n';
    this.indentUnit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  }

  get(path: JsonPath): unknown {
    const node = this.find(path);
    // The clone's objects have the usual prototype, and so compare equal to ours.
    return node && structuredClone(getNodeValue(node));
  }

  /** The text of an object or array that holds no value, else `null`. */
  emptyText(path: JsonPath): string | null {
    const node = this.find(path);
    return node?.children?.length === 0 ? this.textOf(node) : null;
  }

  /** Appends to the array at `path`, making it, and the objects above it, where missing. */
  append(path: readonly string[], value: unknown): void {
    let depth = path.length;
    let addition = value;
    while (!this.find(path.slice(0, depth))) {
      addition = depth === path.length ? [addition] : { [path[depth] as string]: addition };
      depth--;
    }
    const parent = this.find(path.slice(0, depth)) as Node;
    const label = depth === path.length ? '' : `${JSON.stringify(path[depth])}: `;
    this.add(parent, label, addition);
  }

  /** Puts `json` in place of the value at `path`. */
  replace(path: JsonPath, json: string): void {
    const node = this.find(path);
    if (node) this.apply([node.offset, endOf(node), json]);
  }

  remove(path: JsonPath): void {
    const child = childAt(this.find(path.slice(0, -1)), path.at(-1));
    if (!child) return;
    const parts = this.partsOf(child.parent as Node);
    const before = parts.slice(0, parts.indexOf(child));
    const previous = before.at(-1) as Span;
    const comma = this.commaIn(parts.slice(before.length + 1)) ?? this.commaIn(before.toReversed());
    // Without its line break, a line comment would swallow what follows the child.
    const keepBreak =
      this.textOf(previous).startsWith('//') && !/^,?[\r\n]/.test(this.text.slice(endOf(child)));
    const edits: Edit[] = [[keepBreak ? child.offset : endOf(previous), endOf(child), '']];
    if (comma) edits.push([comma.offset, endOf(comma), '']);
    this.apply(...edits.sort((a, b) => a[0] - b[0]));
  }

  private add(parent: Node, label: string, value: unknown): void {
    const last = parent.children?.at(-1);
    const parts = this.partsOf(parent);
    const at = endOf(parts.at(-2) as Span);
    const oneLine = !LINE_BREAK.test(this.textOf(parent));
    const outerBreak = this.newline + this.indentOf(parent);
    const lineBreak =
      last && LINE_BREAK.test(this.text.slice(parent.offset, last.offset))
        ? this.newline + this.indentOf(last)
        : outerBreak + this.indentUnit;
    const spread = JSON.stringify(value, null, this.indentUnit).replaceAll('\n', lineBreak);
    const entry =
      last && oneLine ? ` ${label}${JSON.stringify(value)}` : lineBreak + label + spread;
    if (!last) this.apply([at, at, oneLine ? entry + outerBreak : entry]);
    else if (this.commaIn(parts.slice(parts.indexOf(last)))) this.apply([at, at, `${entry},`]);
    else this.apply([endOf(last), endOf(last), ','], [at, at, entry]);
  }

  private textOf(span: Span): string {
    return this.text.slice(span.offset, endOf(span));
  }

  /** The brackets, commas, comments and children of an object or array, in their order. */
  private partsOf(parent: Node): Span[] {
    const children = new Map(parent.children?.map((child) => [child.offset, child]));
    const scanner = createScanner(this.text);
    const parts: Span[] = [];
    for (let offset = parent.offset; offset < endOf(parent); ) {
      scanner.setPosition(offset);
      scanner.scan();
      const part = children.get(offset) ?? { offset, length: scanner.getTokenLength() };
      if (this.textOf(part).trim()) parts.push(part);
      offset = endOf(part);
    }
    return parts;
  }

  private commaIn(parts: readonly Span[]): Span | undefined {
    return parts.find((part) => this.textOf(part) === ',');
  }

  private indentOf({ offset }: Span): string {
    const start = Math.max(...['\n', '\r'].map((end) => this.text.lastIndexOf(end, offset))) + 1;
    return /^[ \t]*/.exec(this.text.slice(start, offset))?.[0] ?? '';
  }

  private find(path: JsonPath): Node | undefined {
    let node: Node | undefined = this.tree;
    for (const step of path) {
      node = childAt(node, step);
      if (node?.type === 'property') node = node.children?.[1];
    }
    return node;
  }

  /** `edits` are in the order of the text. Parsing again means that no broken text gets out. */
  private apply(...edits: Edit[]): void {
    for (const [start, end, text] of edits.reverse()) {
      this.text = this.text.slice(0, start) + text + this.text.slice(end);
    }
    this.tree = treeOf(this.text);
    this.edited = true;
  }
}
