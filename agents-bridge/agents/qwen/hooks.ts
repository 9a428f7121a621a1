import { isAlive } from '../../../client/processes/process-table.ts';
import type { HookHabits, HookSettings } from '../../hooks/agents.ts';
import { recordsAround, tailOf } from '../../hooks/transcript.ts';
import { BASH_RULES, SHARED_EVENTS } from '../claude/hooks.ts';

const QWEN_TASK = /"(?:Background shell|Monitor) started\.\\nid: (\w+)(?:\\npid: (\d+))?/g;

/** Qwen Code is woken by its background shells and monitors, and lists neither for its hooks. */
function hasTaskSince(path: string, atMs: number): boolean {
  const isOfTask = (line: string): boolean => /started\.\\nid: |task.id/.test(line);
  const text = recordsAround(tailOf(path), atMs, isOfTask).after.join('\n');
  const isOver = (id?: string): boolean =>
    new RegExp(`"task_id":"${id}"|<task-id>${id}<(?:(?!<status>).)*<status>(?!running)`).test(text);
  return [...text.matchAll(QWEN_TASK)].some(([, id, pid]) =>
    pid ? isAlive(Number(pid)) : !isOver(id),
  );
}

export const hookSettings: HookSettings = {
  folder: '.qwen',
  homeVariable: 'QWEN_HOME',
  userFile: 'settings.json',
  projectFile: 'settings.json',
  events: [...SHARED_EVENTS, 'PostToolUseFailure', 'StopFailure'],
  // Old releases always read milliseconds, and new ones do from 1000 up.
  timeoutUnitMs: 1,
  allowList: BASH_RULES,
  nextStep: 'Restart any Qwen Code that is running.',
};

export const hookHabits: HookHabits = {
  sendsEmptyPrompts: true,
  usesToolsAfterTurn: true,
  hasTaskSince,
  isOwnPrompt: ({ promptId }, known, hasPendingStop) =>
    promptId ? promptId === known.promptId : known.stage === 'working' || hasPendingStop,
};
