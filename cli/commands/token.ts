import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import type { TokenOptions } from '../../client/tokens.ts';
import { CREDENTIAL_ROLES } from '../../protocol/credentials.ts';
import { type ClientFlags, choice, clientCommand, repeated } from '../flags/common.ts';
import { print, printJson, printResult, printRows, tell } from '../terminal/printing.ts';

type CreateFlags = ClientFlags & TokenOptions & { job?: string; pane?: string[] };

async function create(flags: CreateFlags): Promise<void> {
  const made = await withMesh(flags, (mesh) =>
    mesh.tokens.create({ ...flags, jobId: flags.job, panes: flags.pane }),
  );
  if (flags.json) return printJson(made);
  print(made.token);
  tell(
    `Made the ${made.role} token ${made.id}. It is not shown again: keep it in a file, and name that in JOBWIRE_TOKEN_FILE.`,
  );
}

async function list(flags: ClientFlags): Promise<void> {
  printRows(await withMesh(flags, (mesh) => mesh.tokens.list()), flags.json, 'No tokens.', {
    ID: (token) => token.id,
    ROLE: (token) => token.role,
    NAME: (token) => token.name,
    JOB: (token) => token.job_id,
    PANES: (token) => token.panes?.targets.join(' ') ?? null,
    CREATED: (token) => token.created_at,
  });
}

async function revoke(id: string, flags: ClientFlags): Promise<void> {
  const revoked = await withMesh(flags, (mesh) => mesh.tokens.revoke(id));
  printResult(revoked, flags.json, `${revoked.id} revoked`);
}

export function addToken(program: Command): void {
  const token = program
    .command('token')
    .description('credentials for other hosts, people and jobs');
  clientCommand(token, 'create', 'make a token and print it, once')
    .addOption(choice('--role <role>', 'what it may do', CREDENTIAL_ROLES).makeOptionMandatory())
    .option('--name <name>', 'a label; for a bridge or a worker, the name that it must go by')
    .option('--job <id>', 'with --role job: the job, whose present attempt it reports for')
    .option('--pane <target>', 'with --role orchestrator: only this pane (repeatable)', repeated)
    .action(create);
  clientCommand(token, 'list', 'list the tokens that were made here').action(list);
  clientCommand(token, 'revoke <id>', 'end a token, and its connections').action(revoke);
}
