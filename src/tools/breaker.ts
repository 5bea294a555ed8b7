import type { BreakerSettings } from '../config/tool-schema.js';
import type { Logger } from '../core/logger.js';
import { Circuit, type Verdict } from '../resilience/circuit.js';
import type { BreakerVitals } from '../resilience/vitals.js';
import type { Backend } from './backend.js';
import { Outage } from './failures.js';

const defaults = { window: 20, reset: 30_000 };
const defaultFallback = 'The service keeps failing, so this call was not sent. Try again later.';

/** A service that refuses a call is there and working. A run that stops says nothing of the service. */
function verdictOn(error: unknown, signal: AbortSignal): Verdict {
  if (!signal.aborted) return error instanceof Outage ? 'failed' : 'healthy';
  return (signal.reason as Error | undefined)?.name === 'TimeoutError' ? 'failed' : 'inconclusive';
}

/** One breaker for all the tools of an entry of `tools:`. */
export class ToolBreaker {
  private readonly circuit: Circuit;
  private readonly fallback: string;

  constructor(
    private readonly source: string,
    logger: Logger,
    settings: BreakerSettings = defaults,
  ) {
    const failures = settings.failures ?? (settings.rate === undefined ? 5 : undefined);
    this.fallback = settings.fallback ?? defaultFallback;
    this.circuit = new Circuit({ ...settings, failures }, (state) => {
      if (state === 'closed') logger.info({ source }, 'The breaker closed: the tool source answers again');
      else logger.error({ source, reset_ms: settings.reset }, 'The breaker opened: the tool source is failing');
    });
  }

  get vitals(): BreakerVitals {
    return { kind: 'tool', name: this.source, state: this.circuit.position };
  }

  guard(backend: Backend): Backend {
    return { ...backend, call: (args, context) => this.run(context.signal, () => backend.call(args, context)) };
  }

  async run<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const report = this.circuit.admit();
    if (!report) {
      throw new Outage(this.fallback, { cause: new Error(`The breaker of ${this.source} is open`) });
    }
    try {
      const result = await work();
      report('healthy');
      return result;
    } catch (error) {
      report(verdictOn(error, signal));
      throw error;
    }
  }

  close(): void {
    this.circuit.shutdown();
  }
}
