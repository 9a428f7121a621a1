import type { Project } from '../worktrees/project.ts';

/** Writes `[defaults]` for the agent `mine`, and a checklist outside the repository. */
export function writePlan(project: Project, tasks: string[], defaults = '') {
  const settings = `[defaults]\nstart = "mine"\ncheck = ${JSON.stringify(project.check)}\nland = "night"\n${defaults}\n`;
  project.write({ 'jobwire.toml': settings });
  return writeTasks(project, tasks);
}

export function writeTasks(project: Project, tasks: string[]) {
  project.write({
    '../g.md': tasks.map((task) => `- [ ] ${task.replaceAll('\n', '\n  ')}\n`).join(''),
  });
  return '../g.md';
}

export const WORK = 'echo good > src/$JOBWIRE_JOB';
