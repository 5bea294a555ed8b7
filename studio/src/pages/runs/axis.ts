import type { Schemas } from '../../api/client';

/** A round time that divides the axis into at most four parts. */
function gapOf(total: number): number {
  const unit = 10 ** Math.floor(Math.log10(total / 4));
  return unit * ([1, 2, 2.5, 5].find((factor) => unit * factor * 4 >= total) ?? 10);
}

/** The stretches in which no step did any work. */
function pausesOf({ steps, duration_ms: total }: Schemas['Timeline']): { from: number; length: number }[] {
  const parents = new Set(steps.map((step) => step.parent_id));
  const work = steps.filter(({ id, kind }) => kind !== 'wait' && !parents.has(id));
  let reached = 0;
  return [...work.sort((one, other) => one.start_ms - other.start_ms), { start_ms: total, duration_ms: 0 }].map(
    ({ start_ms: start, duration_ms: duration }) => {
      const pause = { from: reached, length: Math.max(start - reached, 0) };
      reached = Math.max(reached, start + duration);
      return pause;
    },
  );
}

/** Beside an hour's wait for a person, all work would be too thin to see. So long pauses are drawn short. */
export function axisOf(timeline: Schemas['Timeline']) {
  const total = Math.max(timeline.duration_ms, 1);
  const pauses = pausesOf(timeline);
  const busy = Math.max(total - pauses.reduce((sum, { length }) => sum + length, 0), 1);
  const long = pauses.filter(({ length }) => length > Math.max(busy * 3, 1000));
  const place = (ms: number) =>
    long.reduce(
      (left, { from, length }) => left - Math.min(Math.max(ms - from, 0), length) * (1 - busy / 3 / length),
      ms,
    );
  const gap = gapOf(total);
  return {
    /** How much of the axis lies between two times. */
    share: (from: number, to: number) => `${((place(to) - place(from)) / place(total)) * 100}%`,
    /** Undefined when pauses are shortened, since the axis is then not even. */
    ticks: long.length > 0 ? undefined : [0, 1, 2, 3].map((index) => index * gap).filter((tick) => tick < total),
  };
}
