import type { Checker, Fail } from './checker.ts';

/** S3, S5: no job has two live agents, and none is left running once its job is over. */
export function oneAgent(fail: Fail, isStanding: (name: string) => boolean): Checker {
  const live = new Map<number, string>();
  return {
    agentBegan({ name, pid }) {
      if ([...live.values()].includes(name)) fail(`${name} has two live agents`);
      live.set(pid, name);
    },
    agentEnded: ({ pid }) => live.delete(pid),
    awaited() {
      const name = [...live.values()].find((one) => !isStanding(one));
      return name && `the agent of ${name} still runs`;
    },
  };
}
