import { expect } from 'vitest';
import { freePort, until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { useBrowser } from './browser.ts';
import { serve } from './served.ts';

const signedIn = useBrowser();

test('a job goes from timed out to completed late, and its markup stays text', async ({
  world,
}) => {
  const { base } = await serve(world, '--http-port', '0');
  const { page, requests, errors } = await signedIn(world);
  const markup = '<img src="/x" onerror="document.title=1"><b id="made">done</b>';
  const mesh = await world.client();
  const { job_id } = await mesh.submit({
    prompt: markup,
    title: '<i>Parser</i>',
    workdir: null,
    idleTimeoutMs: 300,
  });
  await page.getByRole('row').getByText('timed out').waitFor();
  await page.getByRole('link', { name: '<i>Parser</i>' }).click();
  await page.getByText('silent for 300ms').waitFor({ state: 'attached' });

  await world.emit(job_id, 'completed', { detail: markup });
  await page.getByRole('img', { name: /timed out, completed, .*s late$/ }).waitFor();
  expect((await page.locator('.overdue').boundingBox())?.width).toBeGreaterThan(1);
  expect(await page.getByLabel('Output').locator('pre').textContent()).toBe(markup);
  await page.keyboard.press('Escape');
  await page.getByRole('row').getByText(markup).first().waitFor();
  await page.getByRole('row').getByText('late', { exact: true }).waitFor();
  expect(await page.locator('main :is(img, i, #made)').count()).toBe(0);
  expect(errors).toEqual([]);
  expect(requests.filter((url) => !url.startsWith(base) || url.includes(world.token))).toEqual([]);
  expect(await page.context().cookies()).toEqual([]);
});

test('a person approves, denies, cancels and retries, also by keyboard on a phone', async ({
  world,
}) => {
  await serve(world, '--http-port', '0');
  const { page } = await signedIn(world);
  await page.setViewportSize({ width: 360, height: 700 });
  const mesh = await world.client();
  const { job_id } = await mesh.submit({ prompt: 'p', title: 'Migrate', workdir: null });
  await mesh.submit({ prompt: 'p', title: 'x'.repeat(150), workdir: null });

  const first = world.start('ask', '--job', job_id, '--detail', 'Drop the table?');
  await page.getByLabel('Waiting on you').getByText('Drop the table?').waitFor();
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(360);
  for (const key of ['j', 'Tab', 'Enter']) await page.keyboard.press(key);
  expect((await first.done).code).toBe(0);
  const second = world.start('ask', '--job', job_id, '--detail', 'And the backup?');
  await page.getByLabel('Waiting on you').getByText('And the backup?').waitFor();
  await page.getByLabel('Reason').last().fill('Keep it');
  await page.getByRole('button', { name: 'Deny' }).last().click();
  await second.done;
  expect((await world.state(job_id)).approvals).toMatchObject([
    { status: 'allowed' },
    { status: 'denied', reason: 'Keep it' },
  ]);

  await page.getByText('Nothing is waiting').waitFor();
  await page.getByRole('heading', { name: 'Jobs' }).press('/');
  await page.keyboard.type('migr');
  await until(async () => (await page.locator('.jobs a').count()) === 1);
  for (const key of ['Enter', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('button', { name: 'Cancel job' }).click();
  await world.reaches(job_id, { status: 'cancelled' });
  await page.getByRole('button', { name: 'Retry' }).click();
  await world.reaches(job_id, { attempt: 2 });
});

test('a page survives a restart of the mesh, and its link works only once', async ({ world }) => {
  const port = `${await freePort()}`;
  const { up } = await serve(world, '--http-port', port);
  const { browser, page, link } = await signedIn(world);
  const other = await browser.newPage();
  await other.goto(link);
  await other.getByText('This link has been used').waitFor();
  await other.close();

  await up.kill();
  await page.getByText('Mesh offline').waitFor();
  await serve(world, '--http-port', port);
  const { job_id } = (await world.cli('run', '--json', '--', 'false')).jsonLines.at(-1);
  await page.locator('.jobs a').click();
  await page.getByText(`jobwire retry ${job_id}`).waitFor();
  expect(await page.getByRole('button', { name: 'Retry' }).count()).toBe(0);
});
