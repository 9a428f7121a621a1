import { basename } from 'node:path';
import { partsOf } from '../../agents/agent.ts';

/** Programs that run the command after them and leave its output alone. */
const LAUNCHER = /^(env|nice|nohup|timeout|node|npx|bunx|npm|pnpm|yarn)$/;
/** What stands between a launcher and that command: options, variables, amounts, verbs. */
const LAUNCHER_ARGUMENT = /^(-.*|\w+=.*|[\d.]+[smhd]?|exec|dlx)$/s;

/** `text`, unless the command plainly is a known agent CLI that is asked for its JSON stream. */
export function formatOf(argv: readonly string[]): string {
  const at = argv.findIndex(
    (word) => !LAUNCHER.test(basename(word)) && !LAUNCHER_ARGUMENT.test(word),
  );
  const program = basename(argv[at] ?? '').replace(/(@.*|\.[cm]?js)$/, '');
  const args = argv.slice(at + 1);
  const options = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  const [format = 'text'] = [...partsOf('stream')].flatMap(([name, { programs, isAskedFor }]) =>
    programs.includes(program) && isAskedFor(options) ? name : [],
  );
  return format;
}
