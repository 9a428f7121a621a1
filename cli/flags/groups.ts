import { type Command, InvalidArgumentError, Option } from 'commander';
import { TIME_RULE, timeOf } from '../../plans/times.ts';
import { DEFAULT_PARALLEL } from '../../protocol/groups.ts';
import { aboveZero, dollars } from './common.ts';

function time(text: string): Date {
  const date = timeOf(text);
  if (date) return date;
  throw new InvalidArgumentError(`Give ${TIME_RULE}.`);
}

export function addGroupLimitFlags(command: Command): Command {
  const budget = new Option(
    '--budget <dollars>',
    'start nothing more once the agents have told of this cost',
  ).argParser(dollars);
  budget.attributeName = (): string => 'budgetUsd';
  return command
    .option(
      '--parallel <number>',
      `how many agents work at a time (default: ${DEFAULT_PARALLEL})`,
      aboveZero,
    )
    .addOption(budget)
    .option('--stop-at <time>', 'start nothing after this, such as 07:00', time);
}
