import { basename } from 'node:path';
import type { Format } from '../../../protocol/basics.ts';

const PROGRAMS = new Map<string, Format>([
  ['claude', 'claude'],
  ['claude-code', 'claude'],
  ['codex', 'codex'],
  ['gemini', 'gemini'],
  ['gemini-cli', 'gemini'],
  ['qwen', 'qwen'],
  ['qwen-code', 'qwen'],
]);

/** Programs that run the command after them and leave its output alone. */
const LAUNCHER = /^(env|nice|nohup|timeout|node|npx|bunx|npm|pnpm|yarn)$/;
/** What stands between a launcher and that command: options, variables, amounts, verbs. */
const LAUNCHER_ARGUMENT = /^(-.*|\w+=.*|[\d.]+[smhd]?|exec|dlx)$/s;

function asksForJson(format: Format, args: readonly string[]): boolean {
  const options = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  if (format === 'codex') {
    const isExec = options.includes('exec') || options.includes('e');
    return isExec && (options.includes('--json') || options.includes('--experimental-json'));
  }
  return options.some((option, at) =>
    /^(--output-format|-o)=stream-json$/.test(
      option.includes('=') ? option : `${option}=${options[at + 1]}`,
    ),
  );
}

/** `text`, unless the command plainly is a known agent CLI that is asked for its JSON stream. */
export function formatOf(argv: readonly string[]): Format {
  const at = argv.findIndex(
    (word) => !LAUNCHER.test(basename(word)) && !LAUNCHER_ARGUMENT.test(word),
  );
  const format = PROGRAMS.get(basename(argv[at] ?? '').replace(/(@.*|\.[cm]?js)$/, ''));
  return format && asksForJson(format, argv.slice(at + 1)) ? format : 'text';
}
