import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';
import { expectUsable, useBrowser, WIDTHS } from './browser.ts';
import { serve } from './served.ts';

const signedIn = useBrowser();

async function asking(world: World, id: string, detail: string, title = id) {
  const mesh = await world.client();
  await mesh.submit({ id, prompt: 'p', title, workdir: null });
  await world.emit(id, 'permission_required', { detail, ask: { key: 'k' } });
  return (await world.reaches(id, { reason: 'approval' })).approvals[0].request_id;
}

const statusOf = async (world: World, id: string) => (await world.state(id)).approvals[0].status;

describe.for(WIDTHS)('on a %s', (width) => {
  test('a request that is decided elsewhere keeps its place, so a click reaches no other, and a lost Deny is told', async ({
    world,
  }) => {
    await serve(world, '--http-port', '0');
    const upper = await asking(world, 'upper', 'Read the file?');
    await asking(world, 'lower', 'Drop the table?');
    const { page } = await signedIn(world, width);
    const [approve, deny] = ['Approve', 'Deny'].map((name) => page.getByRole('button', { name }));
    await approve.first().click({ trial: true });
    const boxes = async () =>
      Promise.all([approve.first(), deny.first(), approve.nth(1)].map((one) => one.boundingBox()));
    const before = await boxes();
    await world.cli('approve', upper);
    await asking(world, 'newer', 'And the backup?');
    await page.getByText('And the backup?', { exact: true }).waitFor();
    await page.getByText('Over', { exact: true }).waitFor();
    expect(await boxes()).toEqual(before);
    for (const box of before.slice(0, 2) as any[]) await page.mouse.click(box.x + 9, box.y + 9);
    await page
      .getByRole('alert')
      .getByText(/allowed/)
      .waitFor();
    expect([await statusOf(world, 'upper'), await statusOf(world, 'lower')]).toEqual([
      'allowed',
      'open',
    ]);
    expect(before[0]?.height).toBeGreaterThanOrEqual(width === 'phone' ? 44 : 24);
    await expectUsable(page);

    // Both in one go, so that no delay of this test lets the buttons settle in between.
    await page.evaluate(async () => {
      const press = (name: string) =>
        [...document.querySelectorAll('button')]
          .find((one) => one.textContent === name)
          ?.dispatchEvent(new MouseEvent('click', { detail: 1 }));
      press('Clear what is over');
      await new Promise(requestAnimationFrame);
      press('Approve');
    });
    await page.getByRole('alert').getByText('only just appeared or moved').waitFor();
    expect(await statusOf(world, 'lower')).toBe('open');
    await approve.first().click();
    await until(async () => (await statusOf(world, 'lower')) === 'allowed');
    expect(await page.getByRole('alert').textContent()).toBe('');
  });

  test('a Retry that is confirmed after a late result does nothing, and progress does not stop a Cancel', async ({
    world,
  }) => {
    await serve(world, '--http-port', '0');
    const id = await world.submit('--idle-timeout', '200ms');
    await world.reaches(id, { status: 'timed_out' });
    const { page, confirming } = await signedIn(world, width, id);
    confirming.meanwhile = () => world.emit(id, 'completed');
    await page.getByRole('button', { name: 'Retry' }).click();
    await page.getByRole('alert').getByText('has moved on since you looked').waitFor();
    expect(await world.state(id)).toMatchObject({ status: 'completed', attempt: 1 });

    const busy = await world.submit();
    await world.emit(busy, 'started');
    await page.evaluate(`location.hash = 'job=${busy}'`);
    await page.getByText('Its agent has the prompt').waitFor();
    expect(await page.getByRole('alert').textContent()).toBe('');
    confirming.meanwhile = () => world.emit(busy, 'progress', { detail: 'More' });
    await page.getByRole('button', { name: 'Cancel job' }).click();
    await page.getByText(/It was cancelled by a person on the dashboard at/).waitFor();
  });

  test('all of a request is in sight above its buttons, and a title reorders nothing', async ({
    world,
  }) => {
    await serve(world, '--http-port', '0');
    const detail = `ls${'\n'.repeat(61)}${'echo a long line; '.repeat(100)}rm -r data`;
    await asking(world, 'a', detail, 'Fix \u202egnp.exe');
    const { page } = await signedIn(world, width);
    const text = page.locator('.need pre');
    expect(await text.textContent()).toBe(detail.replace(/\n+/, '\n[60 blank lines]\n'));
    expect(await text.evaluate((pre) => pre.scrollHeight - pre.clientHeight)).toBe(0);
    await page.locator('.jobs bdi').getByText('Fix \\u202egnp.exe').waitFor();
    expect(await page.locator('body').textContent()).not.toContain('\u202e');
    expect(await page.locator('.jobs').textContent()).toContain('…", which is denied');
    expect((await world.cli('approvals')).stdout).toMatch(/\[60 blank lines\]\n.*rm -r data\n$/);
  });

  test('Retry is offered only where it can work, and the offline badge stays in sight', async ({
    world,
  }) => {
    const { up } = await serve(world, '--http-port', '0');
    const first = await world.submit('--prompt', 'A long task.\n'.repeat(99));
    const skipped = await world.submit('--after', first);
    const loop = await world.submit('--type', 'loop', '--reviewer', 'human');
    await Promise.all([world.emit(first, 'error'), world.cli('cancel', loop)]);
    const { page } = await signedIn(world, width);
    for (const [id, count] of [
      [skipped, 0],
      [loop, 0],
      [`${loop}.w1`, 0],
      [first, 1],
    ] as const) {
      await page.evaluate(`location.hash = 'job=${id}'`);
      await page.locator('article > div > small').getByText(`${id} ·`).waitFor();
      expect(await page.getByRole('button', { name: 'Retry' }).count(), id).toBe(count);
    }
    await page.evaluate('scrollTo(0, 9999)');
    await up.kill();
    const badge = page.getByText('Mesh offline');
    await badge.waitFor();
    expect([
      await page.evaluate('scrollY > 50'),
      ((await badge.boundingBox())?.y ?? -1) >= 0,
    ]).toEqual([true, true]);
  });
});
