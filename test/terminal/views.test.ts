import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { BIN, test } from '../support/world.ts';

const ESCAPES = 'red\x1b[31m\x1b]0;title\x07\u009b2J\rtext';

test('explain, report and top tell of the same night', async ({ world }) => {
  const agent = await world.tmuxAgent('work', 'codex');
  const up = await world.up();
  const mesh = await world.client();
  const submit = async (title: string, more = {}) =>
    (await mesh.submit({ prompt: 'p', title, workdir: null, ...more })).job_id;
  const lost = await submit('Review the parser', { agentSession: 'tmux:work', agent: 'codex' });
  const late = await submit('Audit the logs', { idleTimeoutMs: 100 });
  const blocked = await submit('Deploy 漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字');
  const waiting = await submit('Release notes', { after: [lost] });
  await world.emit(blocked, 'permission_required', { detail: ESCAPES });
  await world.reaches(late, { status: 'timed_out' });
  await world.emit(late, 'completed', { detail: ESCAPES });
  await world.reaches(lost, { status: 'running' });
  await agent.exit();
  await world.reaches(lost, { status: 'lost' });

  const [ofLate, ofLost, report, json, top, unknown] = await Promise.all([
    world.cli('explain', late),
    world.cli('explain', lost, '--json'),
    world.cli('report'),
    world.cli('report', '--json'),
    world.cli('top'),
    world.cli('explain', 'nothing'),
  ]);
  expect(ofLate.stdout).toMatch(/came late, and replaced the guess timed_out/);
  expect(ofLost.json.why).toMatch(/agent exited/);
  expect(json.json).toMatchObject({
    waiting_on_you: [{ job_id: blocked }],
    stopped: [{ job_id: lost, next: ofLost.json.next }],
    still_open: [{ job_id: waiting, next: [{ command: `jobwire explain ${lost}` }, {}] }],
    finished_late: [{ job_id: late }],
  });
  for (const { stdout } of [ofLate, report, top]) {
    expect(stdout).toContain('red');
    expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
  }
  expect(unknown.code).toBe(8);

  const jobwire = `'${process.execPath}' '${BIN}'`;
  const script = `stty -g; ${jobwire} top; echo "exit $?"; stty -g; NO_COLOR=1 ${jobwire} report; ${jobwire} explain ${lost}; read`;
  await world.tmux('new-session', '-d', '-x', '80', '-y', '70', '-s', 'live', 'bash', '-c', script);
  const shows = (pattern: RegExp, ...flags: string[]) =>
    until(async () => {
      const screen = await world.tmux('capture-pane', '-p', '-t', 'live', ...flags);
      expect(screen).toMatch(pattern);
      return screen;
    });
  await shows(new RegExp(`${blocked} +blocked.*…\n${lost} +lost`));
  await world.emit(blocked, 'completed');
  await shows(new RegExp(`${blocked} +completed`));
  up.signal('SIGSTOP');
  await shows(/does not answer/);
  up.signal('SIGCONT');
  await world.tmux('send-keys', '-t', 'live', 'q');
  await shows(/^([^x]+)\nexit 0\n\1\nSince[\s\S]*Next/);
  const [plain, coloured] = (await shows(/Next/, '-e')).split(
    /^.* is .*lost\/agent_exited.*\n(?=.*Review)/m,
  );
  expect(plain).not.toContain('\x1b');
  expect(coloured).toContain('\x1b');
  expect(
    await world.tmux('display', '-p', '-t', 'live', '#{alternate_on}#{cursor_flag}#{wrap_flag}'),
  ).toBe('011\n');
});

test('bash completes commands, flags and choices', async ({ world }) => {
  const { stdout } = await world.cli('completion', 'bash');
  const lines = [
    'expl',
    'hooks install c',
    'list --status t',
    'service install --no',
    'submit --prompt-file e',
  ];
  const tries = lines.map(
    (line) =>
      `COMP_WORDS=(jobwire ${line}); COMP_CWORD=${line.split(' ').length}; _jobwire; echo "\${COMPREPLY[*]}"`,
  );
  const bash = await world.spawn(['bash', '--norc'], { input: [stdout, ...tries].join('\n') }).done;
  expect(bash.stdout + bash.stderr).toBe('explain\nclaude codex\ntimed_out\n--no-start\n\n');
});
