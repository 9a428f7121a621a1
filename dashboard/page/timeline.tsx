import type { VNode } from 'preact';
import { formatDuration } from '../../protocol/durations.ts';
import type { Chart, Mark } from './chart.ts';
import { dateTime } from './words.tsx';

const TICKS = [0, 0.25, 0.5, 0.75, 1];

export function Timeline({ chart }: { chart: Chart }): VNode {
  const { startMs, endMs, lanes, late } = chart;
  const percent = (ms: number): number =>
    Math.max(0, Math.min(100, (100 * (ms - startMs)) / (endMs - startMs)));
  const place = ({ fromMs, toMs }: Mark): Record<string, string> => ({
    left: `${percent(fromMs)}%`,
    ...(toMs !== undefined && { width: `${percent(toMs) - percent(fromMs)}%` }),
  });
  const summary = [...lanes.Status.map((mark) => mark.label), ...(late ? [late.label] : [])];
  return (
    <div class="timeline" role="img" aria-label={`Timeline: ${summary.join(', ')}`}>
      {Object.entries(lanes).map(([name, marks]) => (
        <div key={name} class={`lane ${name.toLowerCase().replaceAll(' ', '-')}`}>
          <small>{name}</small>
          <div class="track">
            {name === 'Outcome' && late && (
              <span class="overdue late" style={place(late)}>
                <b>{late.label}</b>
              </span>
            )}
            {marks.map((mark, at) => (
              <span
                key={at}
                class={`${mark.toMs === undefined ? 'moment' : 'stretch'} ${mark.tone}`}
                style={place(mark)}
                title={`${dateTime(mark.fromMs)} ${mark.label}`}
              >
                {mark.toMs !== undefined && <span>{mark.label}</span>}
              </span>
            ))}
          </div>
        </div>
      ))}
      <div class="lane">
        <small />
        <div class="axis">
          {TICKS.map((part) => (
            <small key={part}>
              {part ? `+${formatDuration(part * (endMs - startMs))}` : dateTime(startMs)}
            </small>
          ))}
        </div>
      </div>
    </div>
  );
}
