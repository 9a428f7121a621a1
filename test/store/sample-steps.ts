/** Neither gives the same when it is applied twice, or out of order. */
export const SAMPLE_STEPS = [
  ({ kind, id, value }) => ({ was: value, name: `${kind} ${id}` }),
  ({ value }) => [value],
];

export const upgraded = (record) => SAMPLE_STEPS[1]({ value: SAMPLE_STEPS[0](record) });
