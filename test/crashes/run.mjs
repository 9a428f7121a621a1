// `npm run crashes`: the storm that CI runs, with more moments and a new seed.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';

function wholeNumber(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return text;
  throw new InvalidArgumentError('Give a whole number from 1.');
}

const setups = ['sqlite-up', 'sqlite-apart', 'redis-up', 'redis'];
const { seed, count, setup } = new Command('npm run crashes --')
  .option('--seed <number>', 'fixes the victims, signals and delays', wholeNumber)
  .option('--count <number>', 'moments for each set-up', wholeNumber, '200')
  .addOption(new Option('--setup <name>', 'only this set-up').choices(setups))
  .parse()
  .opts();

const env = { ...process.env, CRASHES_SEED: seed ?? `${randomInt(1, 1e9)}`, CRASHES_COUNT: count };
console.log(`Seed ${env.CRASHES_SEED}, ${count} moments for each set-up.`);
const only = setup ? ['--testNamePattern', `${setup}$`] : [];
const args = ['vitest', 'run', 'test/crashes/storm.test.ts', '--silent=false', ...only];
process.exitCode = spawnSync('npx', args, { env, stdio: 'inherit' }).status ?? 1;
