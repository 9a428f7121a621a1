// Stands in for the knowledge of real agents, the script of a launch, and the process table.
import { world } from '../world.ts';

export const AGENTS = new Map();
export const kindOf = (): string => 'scripted';
export const findResetMs = (_text: string, nowMs: number): number =>
  nowMs + world.random.between(1, 3000);

export async function commandOf({ name }) {
  return { argv: [name], env: {}, format: 'scripted', resumes: true };
}

export function scriptFor(program, paths, mark: string): string {
  return JSON.stringify({ program, paths, mark });
}

export function readProcessTable() {
  return {
    pids: [...world.scripts.keys()],
    entry(pid: number) {
      const mark = world.scripts.get(pid)?.mark;
      const hasVariable = (assignment: string): boolean => assignment === `${mark}=1`;
      return mark && { pid, parentPid: 1, leaderPid: pid, startedAt: pid, hasVariable };
    },
  };
}
