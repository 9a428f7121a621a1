import type { VNode } from 'preact';
import type { HistoryEntry } from '../../protocol/state.ts';
import { type JobView, MAX_STEPS } from '../payloads.ts';
import { Text } from './texts.tsx';
import { dateTime, Said, spoken } from './words.tsx';

const KINDS: Record<HistoryEntry['kind'], string> = {
  submitted: 'Submitted',
  report: 'Its agent reported',
  delivery: 'Sent to its agent',
  observation: 'Seen',
  verdict: 'jobwire decided',
  decision: 'A person decided',
};
const UNCOUNTED = ['outdated', 'duplicate', 'refused', 'superseded'];

function Step({ entry }: { entry: HistoryEntry }): VNode {
  const { at, kind, report, outcome, note, evidence, screen, status } = entry;
  const what = [
    KINDS[kind],
    report && `"${spoken(report.event)}"`,
    UNCOUNTED.includes(outcome ?? '') && '(it changed nothing)',
  ];
  const words = report?.detail ?? note ?? (report ? '' : evidence?.detail);
  return (
    <li>
      <time dateTime={at}>{dateTime(at)}</time>
      <div>
        <span class={`badge ${status}`}>{spoken(status)}</span> {what.filter(Boolean).join(' ')}
        {words && <Said text={words} />}
        {screen && (
          <details>
            <summary>The pane at that moment</summary>
            <Text text={screen} />
          </details>
        )}
      </div>
    </li>
  );
}

/** The turning points, as `explain` tells them. The routine between them is folded away. */
export function History({ view: { told, history } }: { view: JobView }): VNode {
  return (
    <section class="card" aria-label="History">
      <h2>What happened</h2>
      <ol class="steps">
        {told.happened.map(({ at, text }, index) => (
          <li key={index}>
            <time dateTime={at}>{dateTime(at)}</time>
            <Said text={text} />
          </li>
        ))}
      </ol>
      <details>
        <summary>
          {history.length === MAX_STEPS
            ? `The last ${MAX_STEPS} steps`
            : `Every step (${history.length})`}
        </summary>
        <ol class="steps">
          {history.map((entry) => (
            <Step key={entry.seq} entry={entry} />
          ))}
        </ol>
      </details>
    </section>
  );
}
