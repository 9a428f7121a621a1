import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/world.ts';

test('--id names a job for every command, and stands for one content', async ({ world }) => {
  await world.up();
  const submit = (prompt: string) =>
    world.cli('submit', '--id', 'lexer', '--prompt', prompt, '--detach');
  expect((await submit('Add it')).stdout).toBe('lexer\n');
  expect((await submit('Add it')).stdout).toBe('lexer\n');
  expect(await submit('Another')).toMatchObject({
    code: 8,
    stderr: expect.stringMatching(/different job has the id lexer/),
  });
  expect((await world.cli('submit', '--id', 'a b', '--prompt', 'p')).code).toBe(64);
  const long = await world.cli('submit', '--id', 'x'.repeat(61), '--prompt', 'p');
  expect([long.code, long.stderr]).toEqual([64, expect.stringContaining('Choose a shorter one')]);

  // A follower seals the job, so this also shows that the repeat left a token that works.
  await world.submit('--id', 'parser', '--after', 'lexer');
  expect(
    (await world.cli('emit', '--job', 'lexer', '--event', 'completed', '--detail', 'Done')).code,
  ).toBe(0);
  expect(await world.cli('output', 'lexer')).toMatchObject({ code: 0, stdout: 'Done' });
  await world.reaches('parser', { status: 'pending', reason: null });

  for (const [command, ...flags] of [
    ['status'],
    ['explain'],
    ['logs'],
    ['cancel'],
    ['retry'],
    ['resolve', '--completed'],
    ['wait'],
  ]) {
    const { code, stdout } = await world.cli(command, 'parser', ...flags, '--json');
    expect([command, code, stdout]).toEqual([command, 0, expect.stringContaining('"parser"')]);
  }
  const token = await world.cli('token', 'create', '--role', 'job', '--job', 'parser', '--json');
  expect(token.json.job_id).toBe('parser');
  expect((await world.cli('open', 'parser', '--print')).stdout).toContain('job=parser');
  expect(
    (await world.cli('ask', '--job', 'parser', '--attempt', '2', '--detail', 'May I?')).code,
  ).toBe(5);

  const run = () => world.cli('run', '--id', 'once', '--', 'sh', '-c', 'echo ran >> ran.txt');
  expect([(await run()).code, (await run()).code]).toEqual([0, 0]);
  expect(readFileSync(join(world.workdir, 'ran.txt'), 'utf8')).toBe('ran\n');
});

test.for(['--retries 1', ''])(
  'a retry of "run %s" never goes without the input that came late',
  async (flags, { world }) => {
    await world.up('--no-bridge');
    const shell = (line: string) =>
      world.spawn(['sh', '-c', line.replace('jobwire', '"$@"'), 'sh', ...world.bin]).done;
    const late = '(until [ -e begun ]; do sleep 0.1; done; echo the input)';
    await shell(
      `${late} | jobwire run --id j ${flags} -- sh -c 'touch begun; cat >> got.txt; exit 1'`,
    );
    const refused = await shell('jobwire retry j < /dev/null');
    expect(refused).toMatchObject({
      code: 8,
      stderr: expect.stringMatching(/not stored.*Give it again/),
    });
    expect((await world.state('j')).attempt).toBe(1);
    await shell('echo the input > input.txt; jobwire retry j < input.txt');
    expect(readFileSync(join(world.workdir, 'got.txt'), 'utf8')).toBe('the input\nthe input\n');
  },
);
