const longestDayMs = 26 * 3_600_000;

/** Gives the next midnight in a time zone, in epoch milliseconds. It is worked out once a day. */
export function dayEnds(timeZone: string): (now: number) => number {
  let dates: Intl.DateTimeFormat | undefined;
  let end = 0;
  return (now) => {
    if (now < end) return end;
    dates ??= new Intl.DateTimeFormat('en', { timeZone });
    const today = dates.format(now);
    // A search, because a change of the clocks makes a day longer or shorter, and can skip its midnight.
    let last = now;
    for (end = now + longestDayMs; end - last > 1;) {
      const middle = Math.floor((last + end) / 2);
      if (dates.format(middle) === today) last = middle;
      else end = middle;
    }
    return end;
  };
}
