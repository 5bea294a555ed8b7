import type { Arguments, Tool, ToolContext } from '../core/tool.js';
import { mayHaveTakenEffect, ObservedFailure, publicMessage } from './failures.js';
import { cut, Findings, resultText } from './result-text.js';

export interface ToolOutcome {
  readonly status: 'ok' | 'error' | 'unknown';
  /** For the model. */
  readonly text: string;
  /** For the log. */
  readonly cause?: unknown;
  readonly cites?: true;
  readonly degraded?: true;
}

export interface ExecuteOptions {
  /** Aborts when the run stops. A `write` is left to finish. */
  readonly signal: AbortSignal;
  readonly maxResultBytes: number;
}

const unknownAdvice =
  'The call may have taken effect all the same. Do not repeat it blindly: ' +
  'check with another tool whether it did, or tell the user that the outcome is uncertain.';

function succeeded(tool: Tool, value: unknown, maxBytes: number): ToolOutcome {
  if (value instanceof Findings)
    return { status: 'ok', text: value.text, cites: true, degraded: value.partial || undefined };
  try {
    return { status: 'ok', text: cut(resultText(value), maxBytes) };
  } catch {
    const cause = new Error(`The tool ${tool.name} returned something that is not JSON data`);
    // Reporting an error would invite the model to repeat what has been done.
    const status = tool.effect === 'read' ? 'error' : 'ok';
    return { status, text: 'The tool finished, but its result cannot be shown.', cause };
  }
}

function failed(tool: Tool, error: unknown, maxBytes: number): ToolOutcome {
  const message = publicMessage(error);
  const text = cut(message?.toWellFormed() ?? 'The tool failed with an internal error.', maxBytes);
  // A message for the model may quote arguments or results, which stay out of the log.
  const cause = message === undefined ? error : (error as Error).cause;
  if (tool.effect === 'read' || !mayHaveTakenEffect(error)) return { status: 'error', text, cause };
  return { status: tool.effect === 'write' ? 'unknown' : 'error', text: `${text}\n${unknownAdvice}`, cause };
}

function timeoutOf({ name, timeoutMs }: Tool): ObservedFailure {
  const cause = new DOMException(`The tool ${name} did not finish within ${timeoutMs} ms`, 'TimeoutError');
  return new ObservedFailure(`The tool did not finish within ${timeoutMs / 1000}s.`, { outcomeUnknown: true, cause });
}

/** Settles at the time-out or when `stop` aborts, whether or not the tool heeds its signal. */
function runBounded(
  tool: Tool,
  args: Arguments,
  context: Omit<ToolContext, 'signal'>,
  stop?: AbortSignal,
): Promise<unknown> {
  const controller = new AbortController();
  const { signal } = controller;
  let timer: NodeJS.Timeout;
  let onStop: () => void;

  return new Promise((resolve, reject) => {
    onStop = () => {
      reject(stop?.reason as Error);
      controller.abort(stop?.reason);
    };
    stop?.addEventListener('abort', onStop);
    timer = setTimeout(() => {
      const failure = timeoutOf(tool);
      controller.abort(failure.cause);
      // A tool that was still connecting has until then to say that it sent nothing.
      setImmediate(reject, failure);
    }, tool.timeoutMs);

    Promise.resolve(tool.run(args, { ...context, signal })).then(
      (value) => {
        if (!signal.aborted) resolve(value);
      },
      (error: unknown) => {
        const hadNoEffect = error instanceof ObservedFailure && !error.outcomeUnknown;
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a tool may throw anything
        if (!signal.aborted || hadNoEffect) reject(error);
      },
    );
  }).finally(() => {
    clearTimeout(timer);
    stop?.removeEventListener('abort', onStop);
  });
}

/** Runs one call and turns whatever happens into a result. Throws only `signal.reason`, and never for a `write`. */
export async function executeTool(
  tool: Tool,
  args: Arguments,
  context: Omit<ToolContext, 'signal'>,
  { signal, maxResultBytes }: ExecuteOptions,
): Promise<ToolOutcome> {
  const stop = tool.effect === 'write' || (tool.personal && tool.effect !== 'read') ? undefined : signal;
  stop?.throwIfAborted();
  try {
    return succeeded(tool, await runBounded(tool, args, context, stop), maxResultBytes);
  } catch (error) {
    stop?.throwIfAborted();
    return failed(tool, error, maxResultBytes);
  }
}
