import { api, dataOf, type Schemas } from '../../api/client';
import { usePaged } from '../../api/queries';
import { formatCost, formatCount, formatDuration, formatPercent } from '../../ui';

export type Evaluation = Schemas['Evaluation'];

interface Figure {
  label: string;
  format: (value?: number) => string;
  /** The sign of a change for the better. */
  better: 1 | -1 | 0;
}

/** By the names that a comparison gives them. An absent figure is a dash, never a zero. */
export const figures: Record<string, Figure | undefined> = {
  accuracy: { label: 'Accuracy', format: formatPercent, better: 1 },
  hallucination_rate: { label: 'Hallucination rate (model-judged)', format: formatPercent, better: -1 },
  tool_success_rate: { label: 'Tool success rate', format: formatPercent, better: 1 },
  mean_latency_ms: { label: 'Mean latency', format: formatDuration, better: -1 },
  p95_latency_ms: { label: 'p95 latency', format: formatDuration, better: -1 },
  cost: { label: 'Cost', format: formatCost, better: -1 },
  input_tokens: { label: 'Input tokens', format: formatCount, better: 0 },
  output_tokens: { label: 'Output tokens', format: formatCount, better: 0 },
};

export const parent = { title: 'Evaluations', to: '/evaluations' };
export const evaluationPath = (id: string) => `/evaluations/${encodeURIComponent(id)}`;
export const titleOf = ({ name, agent }: Evaluation) => name ?? agent;

export function useEvaluations(refetchInterval?: number) {
  const read = (cursor?: string) => dataOf(api.GET('/evaluations', { params: { query: { cursor } } }));
  return usePaged(['evaluations', 'list'], read, { refetchInterval });
}
