import { LRUCache } from 'lru-cache';

interface Clock {
  readonly format: Intl.DateTimeFormat;
  minute?: number;
  text?: string;
}

const clocks = new LRUCache<string, Clock>({ max: 512 });

/** Throws a `RangeError` for an unknown zone. */
function clockOf(timeZone: string): Clock {
  let clock = clocks.get(timeZone);
  if (!clock) {
    const format = new Intl.DateTimeFormat('en-US', {
      timeZone,
      weekday: 'long',
      year: 'numeric',
      month: '2-digit',
      day: '2-digit',
      hour: '2-digit',
      minute: '2-digit',
      hourCycle: 'h23',
    });
    clocks.set(timeZone, (clock = { format }));
  }
  return clock;
}

export function isTimeZone(name: string): boolean {
  try {
    clockOf(name);
    return true;
  } catch {
    return false;
  }
}

/** Stored with each question, not put in the instructions, so that a prompt's beginning never changes. */
export function timeNote(now: number, timeZone = 'UTC'): string {
  const clock = clockOf(timeZone);
  const minute = Math.floor(now / 60_000);
  if (clock.text === undefined || clock.minute !== minute) {
    const parts = clock.format.formatToParts(now);
    const part = (name: Intl.DateTimeFormatPartTypes): string => parts.find(({ type }) => type === name)?.value ?? '';
    const date = `${part('weekday')} ${part('year')}-${part('month')}-${part('day')}`;
    clock.minute = minute;
    clock.text = `[Sent ${date} ${part('hour')}:${part('minute')}, time zone ${timeZone}]`;
  }
  return clock.text;
}
