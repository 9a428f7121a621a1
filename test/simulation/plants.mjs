/**
 * Bugs to put into the production source while it is bundled, each with the checker that must
 * catch it. `find` must occur exactly once in its file. `faults` narrows the search for a bug that
 * takes many seeds.
 */
export const PLANTS = {
  'result-replaces-final': {
    checker: 'one-final-status',
    file: 'registry/rules/reports.ts',
    find: "if (status === report.event) return judged('refused');",
    put: "if (isResult(report)) job.outcome.status = report.event; if (isResult(report)) return { type: 'evidence_taken', kind: 'report' };",
  },
  'acknowledge-failed-write': {
    checker: 'nothing-lost',
    faults: ['failed write'],
    file: 'store/intake.ts',
    find: 'if (checked && failure) throw failure.cause;',
    put: '',
  },
  'acknowledge-before-write': {
    checker: 'nothing-lost',
    file: 'store/intake.ts',
    find: 'await this.lastWrite',
    put: 'undefined',
  },
  'acknowledge-failed-shortcut': {
    checker: 'nothing-lost',
    faults: ['failed write'],
    file: 'registry/engine/registry.ts',
    find: 'this.fail(error);\n      return false',
    put: 'this.fail(error);\n      return true',
  },
  'ignore-marker': {
    checker: 'typed-once',
    faults: ['crash'],
    file: 'agents-bridge/panes/markers.ts',
    find: 'return this.read(order, typing)?.typed === false',
    put: 'return true',
  },
  'publish-before-commit': {
    checker: 'revisions-rise',
    file: 'registry/engine/writer.ts',
    find: 'await this.commit(',
    put: 'this.publish(output, false); await this.commit(',
  },
  'count-unwitnessed-time': {
    checker: 'fresh-evidence',
    faults: ['freeze'],
    file: 'registry/engine/mesh-clock.ts',
    find: '!connected || passedMs > GAP_MS',
    put: 'false',
  },
  'verdict-without-a-look': {
    checker: 'fresh-evidence',
    faults: ['freeze'],
    file: 'registry/rules/clocks.ts',
    find: 'return !!job.bridge?.online &&',
    put: 'return false &&',
  },
  'allow-partial-overlap': {
    checker: 'reservations',
    file: 'registry/rules/reservations.ts',
    find: '!belongsTo(one, request) && overlaps(one)',
    put: "!belongsTo(one, request) && overlaps(one, 'exact')",
  },
  'wait-for-a-failed-job': {
    checker: 'never-stuck',
    file: 'registry/rules/gates.ts',
    find: 'if (!hasFailed(before)) {',
    put: 'if (hasFailed(before)) return decide(job, now); else {',
  },
  'start-before-the-last-has-gone': {
    checker: 'one-agent',
    file: 'registry/rules/usage-limits.ts',
    find: 'if (job.launches.live) return null;',
    put: '',
  },
  'land-unchecked': {
    checker: 'done-means-done',
    file: 'worktrees/queue.ts',
    find: 'if (first.plan.check) {',
    put: 'if (false) {',
  },
  'forget-a-landing': {
    checker: 'lands-once',
    faults: ['lost reply', 'crash'],
    file: 'worktrees/chores.ts',
    find: "if (commit) return { is: 'landed', commit };",
    put: '',
  },
  'delete-a-needed-job': {
    checker: 'keeps-needed',
    file: 'registry/engine/purge.ts',
    find: 'needed.has(job.id) ||',
    put: '',
  },
  'no-republish-at-start': {
    checker: 'jobs-end',
    faults: ['crash', 'lost reply'],
    file: 'registry/engine/writer.ts',
    find: 'private mustRepublish = true',
    put: 'private mustRepublish = false',
  },
};
