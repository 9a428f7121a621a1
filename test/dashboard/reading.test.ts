import { describe, expect } from 'vitest';
import { writePlan } from '../plans/plan.ts';
import { until } from '../support/processes.ts';
import { release, test, waitFor } from '../worktrees/project.ts';
import { expectUsable, useBrowser, WIDTHS } from './browser.ts';
import { serve } from './served.ts';

const signedIn = useBrowser();

describe.for(WIDTHS)('on a %s', (width) => {
  test('a search finds a task by its text, and it, the filter and the scroll survive Back, Escape and reload', async ({
    world,
  }) => {
    await serve(world, '--http-port', '0');
    const mesh = await world.client();
    const title = (n: number) => `Job ${n} ${'with a very long title '.repeat(6)}`.trim();
    for (let n = 0; n < 60; n++)
      await mesh.submit({
        id: `j${n}`,
        title: title(n),
        prompt: n % 4 ? 'Mend the Zebra' : 'Other',
        workdir: null,
        idleTimeoutMs: n === 1 ? 100 : 1e6,
      });
    await mesh.wait('j1');
    const { page } = await signedIn(world, width);
    const rows = page.locator('.jobs a');
    await page.getByLabel('Search jobs').fill('zebra');
    await page.getByRole('button', { name: /^Stopped without reporting 1/ }).waitFor();
    await page.getByRole('button', { name: /^Still open 44/ }).click();
    await until(async () => (await rows.count()) === 44);
    await expectUsable(page);
    expect(
      await rows
        .first()
        .evaluate((link) => link.closest('td').scrollWidth - link.closest('td').clientWidth),
    ).toBe(0);
    await rows.nth(30).scrollIntoViewIfNeeded();
    await rows.nth(30).focus();
    const top = await page.evaluate('scrollY');
    expect(top).toBeGreaterThan(500);
    const visit = async (back: () => Promise<unknown>) => {
      await page.keyboard.press('Enter');
      await page.getByLabel('How it stands').waitFor();
      await back();
    };
    for (const leave of [
      () => visit(() => page.goBack()),
      () => visit(() => page.keyboard.press('Escape')),
      () => page.reload(),
    ]) {
      await leave();
      await until(async () => (await rows.count()) === 44);
      expect([
        await page.getByLabel('Search jobs').inputValue(),
        await page.evaluate('scrollY'),
      ]).toEqual(['zebra', top]);
    }
  });

  test("a headless job's page follows its output in colour, with its stderr, marked as no answer", async ({
    world,
  }) => {
    await serve(world, '--http-port', '0');
    const script = `printf '\\033[31mred\\033[0m\\n'; echo careful >&2; seq 100; ${waitFor('go')}; seq 101 200; ${waitFor('end')}; exit 3`;
    world.start('run', '--id', 'a', '--reserve', 'src', '--', 'sh', '-c', script);
    await world.reaches('a', { status: 'running' });
    await world.submit('--id', 'b', '--reserve', 'src');
    const { page } = await signedIn(world, width, 'b');
    await page.getByLabel('Related jobs').getByText('Has its paths').waitFor();
    await page.getByLabel('Related jobs').getByRole('link', { name: 'a' }).click();
    const output = page.getByLabel('Output');
    for (const words of ['This is not the answer yet', 'careful'])
      await output.getByText(words).waitFor();
    expect(await output.locator('.ansi-red').textContent()).toBe('red');
    expect(await page.locator('.silence .stretch').count()).toBe(0);
    release(world, 'go');
    await output.getByText(/199\n?.200/s).waitFor();
    expect(
      await output
        .locator('pre')
        .first()
        .evaluate(
          (pre) => pre.scrollTop > 0 && pre.scrollHeight - pre.scrollTop - pre.clientHeight < 2,
        ),
    ).toBe(true);
    await expectUsable(page);
    await world.cli('cancel', 'a');
    await output.getByText('This was cut off, and is not an answer').waitFor();
    expect(await page.getByLabel('How it stands').textContent()).toMatch(
      /It was cancelled by \w+ on .*jobwire retry a/,
    );
  });

  test("a night's page leads to each job's attempts, check, diff, commit and screen", async ({
    world,
    crew,
    project,
  }) => {
    const file = writePlan(project, [
      'Lexer',
      'Parser\nafter: lexer',
      'Manual\nafter: parser\nstart: pane',
    ]);
    crew.headless(
      'mine',
      `if [ $JOBWIRE_JOB$JOBWIRE_ATTEMPT = g.parser1 ]; then echo bad > src/p; completed 'First go'; fi; echo good > src/p; echo 1 > src/$JOBWIRE_JOB; completed 'Mended'`,
    );
    crew.inPane('pane', `started; echo Writing chapter 3; ${waitFor('go')}`);
    await world.up();
    await world.cli('plan', file, '--detach');
    await world.reaches('g.manual', { status: 'running' });
    const { page, errors } = await signedIn(world, width);
    await page.getByLabel('Groups').getByRole('link', { name: 'g' }).click();
    const commit = project.git('rev-parse', 'night').slice(0, 10);
    await page
      .getByLabel('Wave 2')
      .getByText(`night ${commit} · attempt 2, after a failed check`)
      .waitFor();
    expect([
      await page.locator('dl').textContent(),
      await page.locator('.tasks .stretch').count(),
    ]).toEqual(['Landed2Still open1Costnot reported', 3]);
    await expectUsable(page);

    await page.getByRole('link', { name: 'Parser', exact: true }).click();
    await page.getByLabel('Changes').getByText('+++ b/src/g.parser').waitFor();
    await page.getByLabel('Changes').getByText(commit).waitFor();
    await page.getByLabel('Output').getByText('Mended').waitFor();
    await page.getByRole('button', { name: 'Attempt 1' }).click();
    for (const words of ['First go', 'src/p:bad'])
      await page.getByLabel('Output').getByText(words).waitFor();
    expect(await page.getByLabel('Related jobs').textContent()).toMatch(
      /FollowsLexer.*Followed byManual/,
    );
    const shown = await page.locator('main').innerText();
    expect(shown).toMatch(/[A-Z][a-z]{2} \d+, \d\d:\d\d:\d\d\s+It was submitted[\s\S]*Every step/);
    expect(shown).not.toMatch(/observation|delivery|provisional|[a-z]_[a-z]/);
    await expectUsable(page);
    await page.getByLabel('Related jobs').getByRole('link', { name: 'Manual' }).click();
    await page.getByLabel('Screen').getByText('Writing chapter 3').waitFor();
    expect(errors).toEqual([]);
  });
});
