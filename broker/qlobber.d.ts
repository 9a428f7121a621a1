declare module 'qlobber' {
  export class QlobberDedup<Value> {
    constructor(options: Record<string, string | boolean>);
    add(pattern: string, value: Value): void;
    remove(pattern: string, value: Value): void;
    match(topic: string): Set<Value>;
  }
}
