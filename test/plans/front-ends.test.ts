import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { ask, connect, emit, explain, plan, report, submit, wait } from '../../index.ts';
import { mcpClient } from '../mcp/client.ts';
import { ROOT } from '../support/world.ts';
import { test } from '../worktrees/project.ts';
import { WORK, writePlan } from './plan.ts';

const SCRIPT = `case $PROMPT in *Fail*) echo bad > src/bad;; *) ${WORK};; esac`;
const TEXT = '- [ ] A\n- [ ] B\n  after: a\n- [ ] Fail\n';

describe.concurrent('the library', () => {
  test('plans, waits for, reports and explains a group', async ({ world, crew, project }) => {
    writePlan(project, []);
    crew.headless('mine', SCRIPT);
    await world.up();
    const at = { url: world.url, token: world.token };
    const options = { ...at, text: TEXT, group: 'g', workdir: world.workdir, fixes: 0 };
    expect((await plan(options)).jobs.length).toBe(3);
    expect(await plan(options)).toEqual({ group: 'g', jobs: [] });
    const mesh = await connect(at);
    world.defer(() => mesh.close());
    expect((await mesh.groups.wait('g')).map(({ status }) => status).sort()).toEqual([
      'completed',
      'completed',
      'error',
    ]);
    expect((await report({ ...at, group: 'g' })).landed.map(({ job_id }) => job_id)).toEqual(
      project.landed('night'),
    );
    const { json } = await world.cli('explain', 'g.fail', '--json');
    expect(await explain('g.fail', at)).toEqual({
      ...json,
      evidence: expect.stringContaining('its check'),
    });
  });

  test('refuses an option that it does not know, and does nothing', async ({ world }) => {
    await world.up('--no-bridge');
    const at = { url: world.url, token: world.token };
    const mesh = await connect(at);
    world.defer(() => mesh.close());
    const wrong: any = { ...at, chek: 'x' };
    const calls = [
      connect(wrong),
      submit({ ...wrong, prompt: 'A' }),
      wait('a', wrong),
      emit(wrong),
      ask(wrong),
      plan(wrong),
      report(wrong),
      explain('a', wrong),
      mesh.submit({ ...wrong, prompt: 'A' }),
      mesh.cancel('a', wrong),
      mesh.groups.retry('g', wrong),
      mesh.reservations.reserve([], wrong),
    ];
    await Promise.all(
      calls.map((call) =>
        expect(call).rejects.toMatchObject({
          code: 'BAD_USAGE',
          message: expect.stringContaining('has no option "chek"'),
        }),
      ),
    );
    expect(() => mesh.list(wrong)).toThrow('"chek"');
    expect((await mesh.list().next()).done).toBe(true);
  });

  test('has types that compile without skipLibCheck', async ({ world }) => {
    const file = join(world.workdir, 'use.mts');
    writeFileSync(
      file,
      `import { plan } from ${JSON.stringify(join(ROOT, 'dist/lib/index.js'))};\nexport const group: string = (await plan({ file: 'a' })).group;\n`,
    );
    const flags = [
      '--noEmit',
      '--strict',
      '--module',
      'nodenext',
      '--target',
      'es2023',
      '--types',
      'node',
      '--typeRoots',
      join(ROOT, 'node_modules/@types'),
    ];
    const { code, stdout } = await world.spawn([
      process.execPath,
      join(ROOT, 'node_modules/typescript/bin/tsc'),
      ...flags,
      file,
    ]).done;
    expect([code, stdout]).toEqual([0, '']);
  });
});

describe.concurrent('an MCP caller', () => {
  test("starts the project's agents, and follows their work to the branch", async ({
    world,
    crew,
    project,
  }) => {
    writePlan(project, [], 'fixes = 0');
    crew.headless('mine', SCRIPT);
    await world.up();
    const { call } = await mcpClient(world, ['--project', '.']);
    const { job_id } = await call('start', { key: 'k', prompt: 'One', agent: 'mine' });
    expect((await call('start', { key: 'k', prompt: 'One', agent: 'mine' })).job_id).toBe(job_id);
    expect((await call('wait', { job_ids: [job_id] })).jobs).toMatchObject([
      { check: 'passed', landed: { branch: 'night' } },
    ]);
    expect(await call('plan', { group: 'g', tasks: TEXT })).toMatchObject({ added: 3 });
    expect(await call('wait_group', { group: 'g' })).toMatchObject({
      over: true,
      counts: { completed: 2, error: 1 },
    });
    expect((await call('summary', { group: 'g' })).markdown.untrusted_text).toContain(
      '2 landed, 1 failed',
    );
    expect(await call('explain', { job_id: 'g.fail' })).toMatchObject({
      section: 'failed',
      check_output: { untrusted_text: expect.stringContaining('src/bad') },
    });
    expect(await call('list_jobs', { status: 'error' })).toMatchObject({
      total: 1,
      jobs: [{ job_id: 'g.fail' }],
    });
    expect(project.landed('night')).toEqual([job_id, 'g.a', 'g.b']);
  });

  test('sets no command, by an option, a task or the file (S7)', async ({
    world,
    crew,
    project,
  }) => {
    writePlan(project, []);
    crew.headless('mine', WORK);
    await world.up();
    await world.cli('mcp', 'install', 'claude', '--project', '.');
    const refusal = (code: string, words: string) => ({
      error: { code, message: expect.stringContaining(words) },
    });
    const job = { key: 'k', prompt: 'One' };
    const { call } = await mcpClient(world, ['--project', '.']);
    expect(await call('start', { ...job, check: 'true' })).toEqual(
      refusal('BAD_USAGE', 'no option "check"'),
    );
    expect(await call('start', { ...job, agent: 'claude' })).toEqual(
      refusal('BAD_USAGE', 'no agent "claude"'),
    );
    expect(await call('plan', { group: 'g', tasks: '- [ ] A\n  check: true\n' })).toEqual(
      refusal('BAD_USAGE', 'only a person'),
    );
    expect(await call('list_jobs', { wait_for_previous: true })).toEqual({ jobs: [], total: 0 });

    appendFileSync(
      join(world.workdir, 'jobwire.toml'),
      '[agents.added]\ncommand = ["true"]\nformat = "text"\n',
    );
    const added = async () =>
      (await mcpClient(world, ['--project', '.'])).call('start', { ...job, agent: 'added' });
    expect(await added()).toEqual(refusal('FORBIDDEN', 'jobwire.toml has changed'));
    await world.cli('mcp', 'install', 'claude', '--project', '.');
    expect(await added()).toHaveProperty('job_id');
    const { tools } = await (await mcpClient(world)).client.listTools();
    expect(tools.filter(({ name }) => name === 'start' || name === 'plan')).toEqual([]);
  });
});
