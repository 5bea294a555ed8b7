export interface Usage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** Absent when the model has no price. */
  readonly cost?: number;
  /** The upstream reported no usage, so the counts are the gateway's estimate. */
  readonly estimated?: boolean;
}

export const noUsage: Usage = { inputTokens: 0, outputTokens: 0 };

export function addUsage(total: Usage, more: Usage): Usage {
  return {
    inputTokens: total.inputTokens + more.inputTokens,
    outputTokens: total.outputTokens + more.outputTokens,
    cost: more.cost === undefined ? total.cost : (total.cost ?? 0) + more.cost,
    estimated: total.estimated ?? more.estimated,
  };
}
