import type { Logger } from '../core/logger.js';
import { unlessAborted } from '../core/unless-aborted.js';
import { outageLog, Routine } from '../resilience/routine.js';
import type { Instance, NacosClient } from './client.js';

interface Member extends Instance {
  /** How far behind its share of the calls it is. */
  credit: number;
  avoidUntil: number;
}

const avoidMs = 10_000;
const outage = {
  failing: 'Nacos cannot list a service, so the last list stays in use',
  recovered: 'Nacos lists a service again',
};

/** A service's healthy instances, as Nacos last listed them. */
export class Service {
  readonly polling: Routine;
  private members = new Map<string, Member>();
  private asked = false;

  constructor(
    readonly name: string,
    client: Pick<NacosClient, 'instances'>,
    everyMs: number,
    logger: Logger,
  ) {
    const work = async (): Promise<void> =>
      this.update(await client.instances(name).finally(() => (this.asked = true)));
    this.polling = new Routine({ everyMs, work, afterRound: outageLog(logger, { service: name }, outage) }).start();
  }

  get size(): number {
    return this.members.size;
  }

  /** Only a call that comes before Nacos's first answer has to wait. */
  async ready(signal: AbortSignal): Promise<void> {
    if (!this.asked) await unlessAborted(this.polling.round, signal).catch(() => undefined);
  }

  /** Takes turns by weight among the origins that `fits`. Those that lately refused a connection come last. */
  pick(fits: (origin: string) => boolean): string | undefined {
    const now = Date.now();
    const fitting = [...this.members.values()].filter(({ origin }) => fits(origin));
    const sound = fitting.filter(({ avoidUntil }) => avoidUntil <= now);
    const candidates = sound.length ? sound : fitting;
    if (!candidates.length) return undefined;
    for (const member of candidates) member.credit += member.weight;
    const chosen = candidates.reduce((best, member) => (member.credit > best.credit ? member : best));
    chosen.credit -= candidates.reduce((sum, { weight }) => sum + weight, 0);
    return chosen.origin;
  }

  avoid(origin: string): void {
    const member = this.members.get(origin);
    if (member) member.avoidUntil = Date.now() + avoidMs;
  }

  private update(instances: readonly Instance[]): void {
    const earlier = this.members;
    // Credit that was earned under other weights could starve an instance for thousands of calls.
    const same =
      instances.length === earlier.size && instances.every((one) => earlier.get(one.origin)?.weight === one.weight);
    if (same) return;
    this.members = new Map(
      instances.map((one) => [one.origin, { ...one, credit: 0, avoidUntil: earlier.get(one.origin)?.avoidUntil ?? 0 }]),
    );
  }
}
