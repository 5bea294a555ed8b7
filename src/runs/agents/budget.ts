import type { GatewayError } from '../../core/errors.js';
import { limit } from '../../core/loop.js';
import type { Scope } from './scope.js';

/** Usage adds up to the top: an agent's limits bound its own model calls and those of every stage below it. */
export function overBudget({ attempt, agent, path, parent }: Scope): GatewayError | undefined {
  const { maxTokens = Infinity, maxCost = Infinity } = agent.limits;
  const above = parent && overBudget(parent);
  if (above || (maxTokens === Infinity && maxCost === Infinity)) return above;
  const { inputTokens, outputTokens, cost = 0 } = attempt.journal.usageBelow(path);
  if (inputTokens + outputTokens > maxTokens)
    return limit('token_limit', `${agent.name} used more than ${maxTokens} tokens`, 'max_tokens');
  return cost > maxCost ? limit('cost_limit', `${agent.name} cost more than ${maxCost}`, 'max_cost') : undefined;
}

export function checkBudget(scope: Scope): void {
  const error = overBudget(scope);
  if (error) throw error;
}
