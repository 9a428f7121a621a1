// Every agent that jobwire knows. To add one, write its folder and a line here.
export { claude } from './claude/index.ts';
export { codex } from './codex/index.ts';
export { gemini } from './gemini/index.ts';
export { grok } from './grok/index.ts';
export { opencode } from './opencode/index.ts';
export { qwen } from './qwen/index.ts';
