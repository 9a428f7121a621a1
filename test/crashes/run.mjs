// `npm run crashes`: the storm and the nights of `npm run long`, with more blows and a new seed.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';

function wholeNumber(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return text;
  throw new InvalidArgumentError('Give a whole number from 1.');
}

const setups = ['sqlite-up', 'sqlite-apart', 'redis-up', 'redis', 'nights'];
const { seed, count, tasks, setup } = new Command('npm run crashes --')
  .option('--seed <number>', 'fixes the victims, signals and delays', wholeNumber)
  .option('--count <number>', 'moments for each set-up', wholeNumber, '200')
  .option('--tasks <number>', 'tasks in each night', wholeNumber, '50')
  .addOption(new Option('--setup <name>', 'only this set-up').choices(setups))
  .parse()
  .opts();

const drawn = seed ?? `${randomInt(1, 1e9)}`;
const sizes = { CRASHES_COUNT: count, CRASHES_TASKS: tasks };
const env = { ...process.env, ...sizes, LONG: '1', CRASHES_SEED: drawn, KILLS_SEED: drawn };
console.log(`Seed ${drawn}, ${count} moments for each set-up, and ${tasks} tasks in each night.`);
const only = setup ? ['--testNamePattern', setup === 'nights' ? 'a whole night' : `${setup}$`] : [];
const args = ['vitest', 'run', 'crashes/storm', 'crashes/nights', '--silent=false', ...only];
process.exitCode = spawnSync('npx', args, { env, stdio: 'inherit' }).status ?? 1;
