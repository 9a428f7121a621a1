import type { Command } from 'commander';

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('see a late completion reconciled, in a throwaway mesh')
    .action(async () => (await import('./demo/demo.ts')).runDemo());
}
