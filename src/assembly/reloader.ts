import type { AuditFact } from '../access/audit.js';
import { assertStillGuarded, needingRestart } from '../config/reloading.js';
import type { Settings } from '../config/settings.js';
import { ConfigurationError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { Generation, type Supplies } from './generation.js';

export interface ReloadSource {
  read(): Settings;
  /** Called when all is built. Throws if a file has changed since it was read. */
  assertSettled?(): void;
}

export interface ReloaderParts {
  readonly supplies: Supplies;
  readonly record: (fact: AuditFact) => Promise<void>;
  /** A mistake's message holds no value, and masking would garble the fix that follows a name such as `api_key:`. */
  readonly unmaskedLogger: Logger;
  /** Puts the generation to use, all in one tick. Resolves when no run uses an earlier one. */
  readonly adopt: (generation: Generation) => Promise<void>;
}

/** Replaces the generation, one reload at a time, and closes each after its last run. */
export class Reloader {
  private readonly started: Settings;
  private readonly retiring = new Set<Promise<void>>();
  private latest: Promise<unknown> = Promise.resolve();
  private closed = false;

  constructor(
    private current: Generation,
    private readonly parts: ReloaderParts,
  ) {
    this.started = current.settings;
  }

  reload(source: ReloadSource): Promise<void> {
    const reloading = this.latest.then(() => this.attempt(source));
    this.latest = reloading.catch(() => undefined);
    return reloading;
  }

  /** Runs must have been drained. */
  async close(): Promise<void> {
    this.closed = true;
    await this.latest;
    await Promise.all([...this.retiring, this.current.close()]);
  }

  private async attempt(source: ReloadSource): Promise<void> {
    if (this.closed) throw new Error('The gateway has shut down.');
    const { logger } = this.parts.supplies;
    const earlier = this.current;
    try {
      this.current = await this.build(source);
    } catch (error) {
      const refused = 'The configuration was not reloaded, and the earlier one stays in use';
      if (error instanceof ConfigurationError) this.parts.unmaskedLogger.error({ reason: error.message }, refused);
      else logger.error({ err: error }, refused);
      await this.record('error');
      throw error;
    }
    this.retire(earlier, this.current);
    const settings = needingRestart(this.started, this.current.settings);
    if (settings.length) logger.warn({ settings }, 'These settings take effect only after a restart');
    logger.info({ agents: this.current.agents.list().length }, 'Reloaded the configuration');
    await this.record('ok');
  }

  private async build(source: ReloadSource): Promise<Generation> {
    const settings = source.read();
    assertStillGuarded(this.current.settings, settings);
    const next = await Generation.build(settings, this.parts.supplies, this.current);
    try {
      source.assertSettled?.();
      return next;
    } catch (error) {
      await next.close(this.current);
      throw error;
    }
  }

  private retire(earlier: Generation, successor: Generation): void {
    const { adopt, supplies } = this.parts;
    const closing = adopt(successor)
      .then(() => earlier.close(successor))
      .catch((error: unknown) => supplies.logger.warn({ err: error }, 'The earlier configuration did not close'))
      .finally(() => this.retiring.delete(closing));
    this.retiring.add(closing);
  }

  /** A reload may be what mends an outage, so it does not depend on the store. */
  private async record(status: 'ok' | 'error'): Promise<void> {
    const { record, supplies } = this.parts;
    await record({ type: 'configuration.reloaded', tenant: 'default', status }).catch((error: unknown) =>
      supplies.logger.warn({ err: error }, 'The reload is missing from the audit trail'),
    );
  }
}
