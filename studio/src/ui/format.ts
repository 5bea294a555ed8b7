const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const money = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

type Figure = number | null | undefined;
const orDash = (format: (value: number) => string) => (value: Figure) =>
  value === null || value === undefined ? '–' : format(value);

export const formatCount = orDash((count) => (count < 100_000 ? whole : compact).format(count));
export const formatPercent = orDash((share) => `${precise.format(share * 100)}%`);
/** Prices name no currency, so neither does this. */
export const formatCost = orDash((cost) =>
  cost >= 1 ? money.format(cost) : cost >= 0.0001 ? cost.toFixed(4) : precise.format(cost),
);
export const formatBytes = orDash((bytes) =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${precise.format(bytes / 2 ** 20)} MiB`,
);
export const formatDuration = orDash((ms) => {
  if (ms < 1000) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 60_000) return `${precise.format(ms / 1000)} s`;
  return ms < 3_600_000 ? `${precise.format(ms / 60_000)} min` : `${precise.format(ms / 3_600_000)} h`;
});

export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/** In the reader's time zone. The day is left out when it is today. */
export function formatTime(at: string | number, milliseconds = false): string {
  const date = new Date(at);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? '' : `${date.toLocaleDateString('en', { month: 'short', day: 'numeric' })}, `;
  const fraction = milliseconds ? `.${String(date.getMilliseconds()).padStart(3, '0')}` : '';
  return day + date.toLocaleTimeString('en-GB') + fraction;
}
