import { Webhook } from 'standardwebhooks';
import { Agent, request } from 'undici';
import type { WebhookSettings } from '../../config/settings.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { Logger } from '../../core/logger.js';
import { randomHex } from '../../core/random.js';
import type { Store, Task } from '../../store/store.js';
import { digest } from '../ids.js';
import { earlierVersion } from './run-index.js';
import type { Change } from '../session/change.js';
import type { SessionRecord } from '../session/record.js';
import { type Session, stateOf } from '../session/session.js';
import type { Observer } from './sessions.js';
import { pauseViews, runView, timeOf } from '../views/run.js';

export const deliveryTimeoutMs = 10_000;
/** For each receiver, so that one that hangs holds up no other. */
const maxInFlight = 256;
const maxDelayMs = 3_600_000;
const giveUpMs = 3 * 24 * 3_600_000;

interface WebhookEvent {
  readonly type: WebhookSettings['events'][number];
  readonly data: object;
}

interface Delivery {
  /** A digest of the URL, which may hold a secret, and of which entry with that URL it is. */
  readonly hook: string;
  readonly createdAt: number;
  readonly attempts: number;
  readonly body: string;
}

interface Receiver {
  sending: number;
  /** Its latest attempt failed. */
  failing: boolean;
}

/** Events are stored in the commit that causes them, and delivered at least once. */
export class Webhooks {
  private readonly dispatcher = new Agent();
  private hooks: readonly (Omit<WebhookSettings, 'secret'> & { id: string; signer: Webhook })[] = [];
  private readonly inFlight = new Set<Promise<void>>();
  private readonly receivers = new Map<string, Receiver>();

  constructor(
    settings: readonly WebhookSettings[],
    private readonly store: Store,
    private readonly logger: Logger,
  ) {
    this.configure(settings);
  }

  configure(settings: readonly WebhookSettings[]): void {
    this.hooks = settings.map(({ url, secret, events }, index) => ({
      id: digest([url, String(settings.slice(0, index).filter((earlier) => earlier.url === url).length)]),
      url,
      events,
      signer: new Webhook(secret),
    }));
  }

  readonly observer: Observer = (before, after, change, { tasks }) => {
    if (this.hooks.length === 0 || after.record.rehearsal) return;
    const createdAt = Date.now();
    for (const { type, data } of eventsOf(before, after, change)) {
      const body = stringifyJson({ type, timestamp: timeOf(createdAt), tenant: after.record.tenant, data });
      for (const { id: hook } of this.hooks.filter(({ events }) => events.includes(type))) {
        const delivery: Delivery = { hook, createdAt, attempts: 0, body };
        tasks.push({ id: after.key + randomHex(16), payload: stringifyJson(delivery) });
      }
    }
  };

  /** Returns at once. If the outcome cannot be stored, the task falls due again by itself. */
  deliver(task: Required<Task>): void {
    const tracked = this.attempt(task)
      .catch(() => undefined)
      .finally(() => this.inFlight.delete(tracked));
    this.inFlight.add(tracked);
  }

  async close(): Promise<void> {
    await Promise.race([Promise.all(this.inFlight), new Promise((resolve) => setTimeout(resolve, 1000).unref())]);
    await this.dispatcher.destroy();
  }

  private async attempt({ id, payload }: Required<Task>): Promise<void> {
    const delivery = parseJson(payload) as Delivery;
    const receiver = this.receivers.get(delivery.hook) ?? { sending: 0, failing: false };
    this.receivers.set(delivery.hook, receiver);
    if (receiver.sending >= maxInFlight) {
      // A dead receiver's backlog grows without end. Were all of it due every second, it would crowd out recoveries.
      const delayMs = receiver.failing ? Math.min(Date.now() - delivery.createdAt, maxDelayMs) : 0;
      return this.store.postponeTask({ id, payload }, Date.now() + Math.max(delayMs, 1000));
    }
    try {
      receiver.sending++;
      await this.send(id, delivery).finally(() => receiver.sending--);
      receiver.failing = false;
    } catch (error) {
      receiver.failing = true;
      const attempts = delivery.attempts + 1;
      const fields = { webhook_id: `msg_${id}`, attempts, err: error };
      if (Date.now() - delivery.createdAt < giveUpMs) {
        this.logger.warn(fields, 'webhook not delivered; it will be sent again');
        const dueAt = Date.now() + Math.min(500 * 2 ** attempts, maxDelayMs);
        return this.store.postponeTask({ id, payload: stringifyJson({ ...delivery, attempts }) }, dueAt);
      }
      this.logger.error(fields, 'webhook not delivered in three days; it is dropped');
    }
    await this.store.finishTask(id);
  }

  private async send(id: string, delivery: Delivery): Promise<void> {
    const hook = this.hooks.find((candidate) => candidate.id === delivery.hook);
    if (!hook) throw new Error('Its URL is no longer among the webhooks.');
    const now = new Date();
    const headers = {
      'content-type': 'application/json; charset=utf-8',
      'webhook-id': `msg_${id}`,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': hook.signer.sign(`msg_${id}`, now, delivery.body),
    };
    const signal = AbortSignal.timeout(deliveryTimeoutMs);
    const { dispatcher } = this;
    const { statusCode, body } = await request(hook.url, {
      method: 'POST',
      headers,
      body: delivery.body,
      signal,
      dispatcher,
    });
    await body.dump();
    if (statusCode >= 300) throw new Error(`${new URL(hook.url).host} answered ${statusCode}.`);
  }
}

function eventsOf(before: SessionRecord, after: Session, { ended }: Change): WebhookEvent[] {
  const events: WebhookEvent[] = [];
  for (const run of [...ended, ...after.record.runs.slice(0, 1)]) {
    const state = stateOf(after, run);
    const earlier = earlierVersion(before, run)?.pauses ?? [];
    pauseViews(state).forEach((data, index) => {
      const approval = data.kind === 'approval';
      if (!earlier[index]) events.push({ type: approval ? 'approval.requested' : 'question.asked', data });
      if (approval && data.status !== 'pending' && !earlier[index]?.decision)
        events.push({ type: 'approval.resolved', data });
    });
    if (ended.includes(run)) events.push({ type: 'run.finished', data: runView(state) });
  }
  return events;
}
