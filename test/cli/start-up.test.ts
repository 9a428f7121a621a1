import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { BIN, ROOT, test, type World } from '../support/world.ts';

const SPY = `
const vm = require('node:vm');
const scripts = {};
vm.Script = class extends vm.Script {
  constructor(source, options) {
    super(source, options);
    scripts[require('node:path').basename(options.filename)] = this.cachedDataRejected === false;
  }
};
process.on('exit', () => console.error(JSON.stringify({ scripts, modules: process.moduleLoadList })));`;

/** `scripts` tells of each chunk that was loaded whether its bytecode was taken. */
async function spied(world: World, bin: string, ...args: string[]) {
  const spy = join(world.dir, 'spy.cjs');
  writeFileSync(spy, SPY);
  const { code, stderr } = await world.spawn([process.execPath, '-r', spy, bin, ...args]).done;
  return { code, ...JSON.parse(stderr.trimEnd().split('\n').at(-1) ?? '') };
}

test('emit and status compile nothing, and load only what they use', async ({ world }) => {
  await world.up('--no-bridge');
  const { job_id } = await (await world.client()).submit({ prompt: 'x', workdir: world.workdir });
  const emit = await spied(world, BIN, 'emit', '--job', job_id, '--event', 'completed');
  const status = await spied(world, BIN, 'status', job_id);
  for (const { code, scripts, modules } of [emit, status]) {
    expect([code, new Set(Object.values(scripts))]).toEqual([0, new Set([true])]);
    for (const name of ['tls', 'http', 'child_process'])
      expect(modules).not.toContain(`NativeModule ${name}`);
  }
  expect(Object.keys(status.scripts).join()).not.toContain('submit');
});

test('bytecode that is cut short, or missing, is done without', async ({ world }) => {
  const dist = join(world.dir, 'dist');
  cpSync(join(ROOT, 'dist'), dist, { recursive: true, filter: (path) => !path.endsWith('/lib') });
  const folder = join(dist, 'bytecode', readdirSync(join(dist, 'bytecode'))[0]);
  for (const [at, name] of readdirSync(folder).entries()) {
    const path = join(folder, name);
    if (at % 3 === 0) rmSync(path);
    else writeFileSync(path, readFileSync(path).subarray(0, at % 3 === 1 ? 0 : 500));
  }
  const { code, scripts } = await spied(world, join(dist, 'jobwire.cjs'), '--help');
  expect([code, new Set(Object.values(scripts))]).toEqual([0, new Set([false])]);
});

test('a slip in the name of a command gets a hint, and completion knows them all', async ({
  world,
}) => {
  expect((await world.cli('stauts')).stderr).toContain('Did you mean status?');
  expect((await world.cli('completion', 'bash')).stdout).toContain('--prompt-file');
});
