import type { ReactNode } from 'react';

export type Tone = 'neutral' | 'accent' | 'good' | 'warning' | 'bad';

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

const statuses: [Tone, string[]][] = [
  ['good', ['completed', 'ok', 'approved', 'answered', 'closed', 'ready', 'passed']],
  ['accent', ['running', 'queued']],
  ['warning', ['waiting', 'pending', 'unknown', 'degraded', 'half_open', 'warn']],
  ['bad', ['failed', 'error', 'fatal', 'denied', 'open']],
];

export const toneOf = (status: string): Tone => statuses.find(([, names]) => names.includes(status))?.[0] ?? 'neutral';

/** The status of a run, a tool call, an approval or a breaker. */
export function Status({ status }: { status: string }) {
  return <span className={`badge status ${toneOf(status)}`}>{status.replaceAll('_', ' ')}</span>;
}
