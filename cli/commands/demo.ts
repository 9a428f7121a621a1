import type { Command } from 'commander';

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('play a small night in a throwaway repository; it needs git and tmux')
    .action(async () => (await import('./demo/night.ts')).runDemo());
}
