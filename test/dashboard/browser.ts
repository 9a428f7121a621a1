import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect } from 'vitest';
import type { World } from '../support/world.ts';
import { launchChromium } from './served.ts';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

export const SCREENS = {
  desktop: { viewport: { width: 1280, height: 800 } },
  phone: { viewport: { width: 360, height: 700 }, hasTouch: true, colorScheme: 'dark' },
} as const;
export const WIDTHS = Object.keys(SCREENS) as (keyof typeof SCREENS)[];

/** For a test file. Gives the way to open a signed-in page. */
export function useBrowser() {
  let browser: Awaited<ReturnType<typeof launchChromium>>;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());
  return async (world: World, width: keyof typeof SCREENS = 'desktop', ...job: string[]) => {
    const page = await browser.newPage(SCREENS[width]);
    world.defer(() => page.close());
    const requests: string[] = [];
    const errors: string[] = [];
    const confirming = { meanwhile: async (): Promise<unknown> => undefined };
    page.on('request', (request) => requests.push(request.url()));
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (line) => line.type() === 'error' && errors.push(line.text()));
    page.on('dialog', (dialog) => confirming.meanwhile().then(() => dialog.accept()));
    const link = (await world.cli('open', ...job)).stdout.trim();
    await page.goto(link);
    await page.getByRole('status').getByText('Live').waitFor();
    return { browser, page, link, requests, errors, confirming };
  };
}

/** Nothing serious for an accessibility checker, and nothing wider than the screen. */
export async function expectUsable(page: Page) {
  await page.evaluate(AXE);
  const { violations }: any = await page.evaluate('axe.run()');
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  expect(serious.map(({ id, nodes }) => [id, nodes[0].html, nodes[0].failureSummary])).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true);
}
