import Anser from 'anser';
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { JobState } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { visible } from '../../views/spelled-out.ts';
import type { Excerpt, OutputView } from '../payloads.ts';
import { useLoaded } from './live.ts';

// The long texts of a job.

const DIFF_TONES: Record<string, string> = { '+': 'ansi-green', '-': 'ansi-red', '@': 'ansi-blue' };
const NEAR_END_PX = 24;

type Piece = [text: string, tone: string];

/** Only the colour of the letters is kept, from the page's own palette, so that no text can hide itself. */
function coloured(text: string): Piece[] {
  return Anser.ansiToJson(text.replace(/\r+\n?/g, '\n'), {
    use_classes: true,
    remove_empty: true,
  }).map(({ content, fg }) => [content, fg?.replace('bright-', '') ?? '']);
}

function asDiff(text: string): Piece[] {
  return text
    .split(/^/m)
    .map((line) => [line.replace(/\r$/m, ''), DIFF_TONES[line.charAt(0)] ?? '']);
}

/** One that `follows` stays at its end as it grows, unless the person has scrolled up. */
export function Text({
  text,
  split = coloured,
  follows,
}: {
  text: string;
  split?: typeof coloured;
  follows?: boolean;
}): VNode {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  const pieces = useMemo(
    () =>
      split(text).map(([words, tone], at) => (
        <span key={at} class={tone}>
          {visible(words)}
        </span>
      )),
    [text],
  );
  useLayoutEffect(() => {
    if (follows && isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  const note = ({
    currentTarget: { scrollTop, clientHeight, scrollHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must be able to reach it.
    <pre ref={box} tabIndex={0} onScroll={note}>
      {pieces}
    </pre>
  );
}

function Rest({ excerpt, command }: { excerpt: Excerpt; command: string }): VNode {
  return (
    <small>
      {excerpt.missing ?? (excerpt.cut && `This is a part. "jobwire ${command}" gives it all.`)}
    </small>
  );
}

function AttemptOutput({ state, attempt }: { state: JobState; attempt: number }): VNode | null {
  const isAtWork = attempt === state.attempt && isOpen(state.status);
  const { value } = useLoaded<OutputView>(
    `/api/jobs/${state.job_id}/output?attempt=${attempt}`,
    isAtWork ? undefined : state.revision,
  );
  if (!value) return null;
  const { text, partial, stderr } = value;
  return (
    <>
      {partial && text && (
        <p class="warning">
          {isAtWork
            ? 'Written so far. This is not the answer yet.'
            : 'This was cut off, and is not an answer.'}
        </p>
      )}
      {state.reason === 'partial' && attempt === state.attempt && (
        <p class="warning">This was cut off, and was accepted as it is. It may be incomplete.</p>
      )}
      {text ? <Text text={text} follows={partial} /> : <small>No answer.</small>}
      <Rest excerpt={value} command={`output ${state.job_id} --attempt ${attempt}`} />
      {stderr && (
        <>
          <h3>Its stderr</h3>
          <Text text={stderr} follows />
        </>
      )}
      {state.check?.status && <CheckOutput state={state} attempt={attempt} />}
    </>
  );
}

function CheckOutput({ state, attempt }: { state: JobState; attempt: number }): VNode | null {
  const { value } = useLoaded<Excerpt>(
    `/api/jobs/${state.job_id}/check?attempt=${attempt}`,
    state.revision,
  );
  if (!value || value.missing) return null;
  return (
    <>
      <h3>What its check printed</h3>
      {value.text ? <Text text={value.text} follows /> : <small>Nothing.</small>}
      <Rest excerpt={value} command={`output ${state.job_id} --check --attempt ${attempt}`} />
    </>
  );
}

export function Outputs({ state }: { state: JobState }): VNode {
  const [chosen, setChosen] = useState<number>();
  const attempt = Math.min(chosen ?? Infinity, state.attempt);
  return (
    <section class="card stack" aria-label="Output">
      <h2>Output</h2>
      <div class="actions" hidden={state.attempt === 1}>
        {Array.from({ length: state.attempt }, (_, at) => at + 1).map((number) => (
          <button
            key={number}
            type="button"
            aria-pressed={number === attempt}
            onClick={() => setChosen(number)}
          >
            Attempt {number}
          </button>
        ))}
      </div>
      <AttemptOutput key={attempt} state={state} attempt={attempt} />
    </section>
  );
}

export function Changes({ state: { job_id, work, landed } }: { state: JobState }): VNode {
  const { value } = useLoaded<Excerpt>(
    `/api/jobs/${job_id}/diff`,
    `${work?.commit} ${landed?.commit}`,
  );
  return (
    <section class="card stack" aria-label="Changes">
      <h2>Changes</h2>
      <p>
        {landed?.commit
          ? `Landed on ${landed.branch} as `
          : `Not landed. Saved on ${work?.branch} as `}
        <code>{(landed?.commit ?? work?.commit)?.slice(0, 10)}</code>
      </p>
      {value?.text && <Text text={value.text} split={asDiff} />}
      {value && <Rest excerpt={value} command={`diff ${job_id}`} />}
    </section>
  );
}

export function Screen({ jobId }: { jobId: string }): VNode {
  const { value } = useLoaded<Excerpt>(`/api/jobs/${jobId}/screen`);
  return (
    <section class="card stack screen" aria-label="Screen">
      <h2>Its pane just now</h2>
      {value?.text ? <Text text={value.text} follows /> : <small>{value?.missing}</small>}
    </section>
  );
}
