/**
 * Bugs to put into the production source while it is bundled, each with the checker that must
 * catch it. `find` must occur exactly once in its file. `faults` narrows the search for a bug that
 * takes many seeds.
 */
export const PLANTS = {
  'result-replaces-final': {
    checker: 'one-final-status',
    file: 'registry/rules/reports.ts',
    find: 'if (state.final) {',
    put: 'if (state.final && !isResult(report)) {',
  },
  'acknowledge-failed-write': {
    checker: 'nothing-lost',
    faults: ['failed write'],
    file: 'store/intake.ts',
    find: 'throw failure.cause',
    put: 'return undefined',
  },
  'acknowledge-before-write': {
    checker: 'nothing-lost',
    file: 'store/intake.ts',
    find: 'await this.#lastWrite',
    put: 'undefined',
  },
  'acknowledge-failed-shortcut': {
    checker: 'nothing-lost',
    faults: ['failed write'],
    file: 'registry/registry.ts',
    find: 'this.#fail(error);\n      return false',
    put: 'this.#fail(error);\n      return true',
  },
  'ignore-marker': {
    checker: 'typed-once',
    faults: ['crash'],
    file: 'agents-bridge/markers.ts',
    find: 'return this.read(order, typing)?.typed === false',
    put: 'return true',
  },
  'publish-before-commit': {
    checker: 'revisions-rise',
    file: 'registry/writer.ts',
    find: 'await this.#commit(',
    put: 'this.#publish(outcome, false); await this.#commit(',
  },
  'count-unwitnessed-time': {
    checker: 'fresh-evidence',
    faults: ['freeze'],
    file: 'registry/mesh-clock.ts',
    find: '!connected || passedMs > GAP_MS',
    put: 'false',
  },
  'verdict-without-a-look': {
    checker: 'fresh-evidence',
    faults: ['freeze'],
    file: 'registry/rules/clocks.ts',
    find: 'return job.bridgeOnline &&',
    put: 'return false &&',
  },
  'allow-partial-overlap': {
    checker: 'reservations',
    file: 'registry/rules/reservations.ts',
    find: '!isHeldBy(held, wish) && overlaps(held)',
    put: "!isHeldBy(held, wish) && overlaps(held, 'exact')",
  },
  'no-republish-at-start': {
    checker: 'jobs-end',
    faults: ['crash', 'lost reply'],
    file: 'registry/writer.ts',
    find: ' #mustRepublish = true',
    put: ' #mustRepublish = false',
  },
};
