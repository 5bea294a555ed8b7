import type { Logger } from '../core/logger.js';
import { ContextOverflow, isFailure, type Call, type Generate } from './call.js';
import { fixedTokens, historyTokens, promptTokens, tokensOf } from './estimates.js';
import { fitHistory } from './fit-history.js';

export interface ContextLimits {
  readonly contextWindow: number;
  readonly maxOutputTokens?: number;
  /** The upstream cuts an overlong prompt instead of refusing it. */
  readonly truncatesSilently?: boolean;
}

const usualAnswerTokens = 4096;
const smallestRetryTokens = 1024;
/** Estimates run high, so a prompt that is only a little over is left for the upstream to judge. */
const estimateTolerance = 1.5;

/** Fits each request to one upstream's window. If the upstream still finds it too long, shrinks it once more. */
export function withContextFitting(next: Generate, model: string, limits: ContextLimits, logger: Logger): Generate {
  const tolerance = limits.truncatesSilently ? 1 : estimateTolerance;
  // Falls whenever a shrunken request is refused too. Otherwise a window that is set far too high would end every
  // long session for good.
  let retryCeiling = Infinity;

  function fit(call: Call, window: number, ceiling = Infinity): Call {
    const wanted = Math.min(call.maxOutputTokens ?? Infinity, limits.maxOutputTokens ?? Infinity);
    const reserved = Math.floor(
      wanted === Infinity ? Math.min(usualAnswerTokens, window / 4) : Math.min(wanted, window / 2),
    );
    const fixed = fixedTokens(call);
    const budget = Math.min(window - reserved - fixed, ceiling);
    let { messages } = call;
    let history = historyTokens(messages);
    if (history > budget) history = tokensOf((messages = fitHistory(messages, budget)));
    if (fixed + history > window * tolerance) throw new ContextOverflow(model);
    const room = Math.max(reserved, window - fixed - history);
    const maxOutputTokens = wanted === Infinity ? undefined : Math.min(wanted, room);
    return { ...call, messages, maxOutputTokens };
  }

  return async (call) => {
    const fitted = fit(call, limits.contextWindow);
    try {
      return await next(fitted);
    } catch (error) {
      if (!isFailure(error, 'context_overflow')) throw error;
      const stated = error instanceof ContextOverflow ? error.statedWindow : undefined;
      logger.warn(
        { model, context_window: limits.contextWindow, stated_window: stated, estimated_tokens: promptTokens(fitted) },
        'The model refused a prompt as too long. If this repeats, lower its context_window',
      );
      const sent = tokensOf(fitted.messages);
      const ceiling = Math.min(sent / 2, retryCeiling);
      const shrunken = fit(call, Math.min(stated ?? Infinity, limits.contextWindow), ceiling);
      const resent = tokensOf(shrunken.messages);
      if (resent >= sent && shrunken.maxOutputTokens === fitted.maxOutputTokens) throw error;
      return next(shrunken).catch((again: unknown) => {
        if (isFailure(again, 'context_overflow') && resent <= ceiling) {
          retryCeiling = Math.max(resent / 2, smallestRetryTokens);
        }
        throw again;
      });
    }
  };
}
