import { invalidSettings, readText, saveText } from '../../hooks/settings-file.ts';

const MARK = '# Written by "jobwire hooks install", which replaces or removes this whole file.';
/** Above the 290 at which a person's `tools.allowed` denies all else, and below `tools.exclude`. */
const PRIORITY = 310;

function policyFor(command: string): string {
  return `${MARK}
[[rule]]
toolName = "run_shell_command"
commandPrefix = ${JSON.stringify(command)}
decision = "allow"
priority = ${PRIORITY}
`;
}

/** Leaves a Gemini CLI policy that allows `command`, or none. Says whether that changed anything. */
export async function setPolicy(path: string, command: string | null): Promise<boolean> {
  const before = await readText(path);
  const wanted = command === null ? null : policyFor(command);
  if (before === wanted) return false;
  if (before !== null && !before.includes(MARK)) {
    if (wanted === null) return false;
    throw invalidSettings(path, 'jobwire did not write it, and needs its name');
  }
  await saveText(path, before, wanted);
  return true;
}
