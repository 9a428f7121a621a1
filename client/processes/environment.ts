const SECRET =
  /^(JOBWIRE_.*(TOKEN|PASSWORD|USERNAME|KEY|CERT|REDIS|BROKER|NOTIFY).*|MQTT_(USERNAME|PASSWORD))$/;
/** These tell of the job, the run, the agent or the git hook under which this process was started. */
const OF_THE_PARENT =
  /^(JOBWIRE_(JOB|ATTEMPT|WORKDIR|FEEDBACK|AGENT|LAUNCH|RUN_.*)|CLAUDECODE|CLAUDE_CODE_ENTRYPOINT|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE))$/;

/** S1: the variables that a bridge passes on to what it starts. */
export function inheritedVariables(env: NodeJS.ProcessEnv = process.env): Record<string, string> {
  const kept = Object.entries(env).filter(
    ([name]) => !SECRET.test(name) && !OF_THE_PARENT.test(name),
  );
  return Object.fromEntries(kept) as Record<string, string>;
}
