/**
 * Bugs to put into the production source while it is bundled, each with the checker that must
 * catch it. `find` must occur exactly once in its file.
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
  'ignore-marker': {
    checker: 'typed-once',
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
    file: 'registry/mesh-clock.ts',
    find: 'meshMs: this.#meshMs',
    put: 'meshMs: wallMs',
  },
  'allow-partial-overlap': {
    checker: 'reservations',
    file: 'registry/rules/reservations.ts',
    find: '!isHeldBy(held, wish) && overlaps(held)',
    put: "!isHeldBy(held, wish) && overlaps(held, 'exact')",
  },
  'no-republish-at-start': {
    checker: 'jobs-end',
    file: 'registry/writer.ts',
    find: ' #mustRepublish = true',
    put: ' #mustRepublish = false',
  },
};
