import { limit } from '../../core/loop.js';
import { usageOf } from '../journal/entries.js';
import type { Scope } from '../scope.js';

/** Usage adds up to the top: an agent's limits bound its own model calls and those of every stage below it. */
export function checkBudget({ attempt, agent, path, parent }: Scope): void {
  const { maxTokens, maxCost } = agent.limits;
  if (parent) checkBudget(parent);
  if (maxTokens === undefined && maxCost === undefined) return;
  const { inputTokens, outputTokens, cost = 0 } = usageOf(attempt.journal.entries, path);
  if (maxTokens !== undefined && inputTokens + outputTokens > maxTokens) {
    throw limit('token_limit', `${agent.name} used more than ${maxTokens} tokens`, 'max_tokens');
  }
  if (maxCost !== undefined && cost > maxCost)
    throw limit('cost_limit', `${agent.name} cost more than ${maxCost}`, 'max_cost');
}
