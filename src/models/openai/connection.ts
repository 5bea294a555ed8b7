import type { ModelSettings } from '../../config/model-schema.js';
import type { Logger } from '../../core/logger.js';
import { type UpstreamCall, UpstreamTimeout } from '../call.js';
import { toFailure } from './failures.js';
import { BodyReader, type Sink } from './read-body.js';
import { type Payload, ThinClient } from './thin-fetch.js';
import { Watchdog } from './watchdog.js';
import { ErrorReply } from './wire.js';

const loggedBodyLength = 2000;

export interface Outgoing {
  /** Below `base_url`. The default is chat completions. */
  readonly endpoint?: string;
  readonly json: Payload;
  readonly streamed: boolean;
  /** The default is the model's own. */
  readonly timeouts?: ModelSettings['timeouts'];
}

/** What the endpoints of one upstream share: sockets, time limits, and the way that failures are reported. */
export class Connection {
  private readonly client: ThinClient;
  private readonly secrets: string[];

  constructor(
    readonly name: string,
    readonly settings: ModelSettings,
    private readonly logger: Logger,
  ) {
    this.client = new ThinClient(settings);
    const values = [...Object.values(settings.headers), ...new URL(settings.base_url).searchParams.values()];
    const words = values.flatMap((value) => value.split(' '));
    this.secrets = [settings.api_key, ...words.filter((word) => word.length >= 8)].filter(Boolean);
  }

  /** Resolves with the time to the first token. Whatever ends the attempt early also ends its I/O. */
  exchange(call: UpstreamCall, outgoing: Outgoing, reply: Sink): Promise<number | undefined> {
    const { endpoint, json, streamed, timeouts = this.settings.timeouts } = outgoing;
    return new Promise((resolve, reject) => {
      const release = (): void => {
        watchdog.stop();
        call.signal.removeEventListener('abort', abort);
      };
      const done = (): void => {
        release();
        resolve(watchdog.firstOutputMs);
      };
      const failed = (error: Error): void => {
        release();
        reject(error);
        reader.stop(error);
      };
      const expire = (reason: string): void => failed(new UpstreamTimeout(`Model "${this.name}" ${reason}.`));
      // A hang must count against the breaker even when the run's deadline is what ends it.
      const abort = (): void =>
        watchdog.hungUntilDeadline
          ? expire("was silent until the run's deadline")
          : failed(call.signal.reason as Error);
      const watchdog = new Watchdog(timeouts, call, expire);
      const reader = new BodyReader(streamed, reply, { output: () => watchdog.noteOutput(), done, failed });
      call.signal.addEventListener('abort', abort);
      this.client.send(json, reader, endpoint).catch(failed);
    });
  }

  /** Logs what ended an attempt, and gives the error to throw for it. */
  failure(call: UpstreamCall, error: unknown): unknown {
    if (call.signal.aborted && !(error instanceof UpstreamTimeout)) return error;
    const failure = toFailure(this.name, error, this.scrub);
    const reply = error instanceof ErrorReply ? error : undefined;
    const fields = {
      ...this.logFields(call),
      error: failure.error,
      upstream_request_id: reply?.headers['x-request-id'],
    };
    this.logger.warn(fields, failure.message);
    if (reply) this.logger.debug({ ...fields, body: this.scrub(reply.body).slice(0, loggedBodyLength) }, 'Error body');
    return failure;
  }

  logFields({ span }: UpstreamCall): Record<string, unknown> {
    return { trace_id: span?.traceId, run_id: span?.scope.runId, model: this.name };
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private readonly scrub = (text: string): string =>
    this.secrets.reduce((clean, secret) => clean.replaceAll(secret, '[redacted]'), text);
}
