import { toFormat2 } from './format-2.ts';
import { formatAfter, type Step } from './upgrade.ts';

/** The first step turns format 1 into 2, the next 2 into 3. A released step never changes. */
export const STEPS: readonly Step[] = [toFormat2];

export const FORMAT_VERSION: number = formatAfter(STEPS);
