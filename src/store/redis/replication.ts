import type { Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { primariesOf } from './clients.js';
import { type Argument, Call, type Connection } from './connection.js';
import { readInfo } from './info.js';
import type { Script } from './script.js';

const waitMs = 500;
const surveyEveryMs = 2000;

/**
 * Runs scripts whose writes must reach the replicas. WAIT covers only the writes of its own connection and
 * blocks it, so these have a connection to themselves.
 */
export class Replication {
  private readonly required = new WeakMap<Socket, number>();
  private readonly nextWait = new WeakMap<Socket, Promise<void>>();
  /** Replication ids. A promoted replica gets a new one, so it is not held to what the old primary had. */
  private readonly hadReplicas = new Set<string>();
  private readonly surveying?: NodeJS.Timeout;

  constructor(
    private readonly connection: Connection,
    private readonly waitReplicas: number | undefined,
  ) {
    if (waitReplicas !== undefined) return;
    this.surveying = setInterval(() => void this.surveyAll(), surveyEveryMs).unref();
    void this.surveyAll();
  }

  async run<T>(script: Script, keys: string[], values: Argument[]): Promise<T> {
    const call = new Call(this.connection.deadlines.now);
    const reply = await this.connection.run<T>(script, keys, values, call);
    const socket = call.socket as Socket;
    if ((this.waitReplicas ?? this.required.get(socket)) === 0) return reply;
    let wait = this.nextWait.get(socket);
    if (!wait) this.nextWait.set(socket, (wait = this.wait(socket)));
    await this.connection.guard(wait, call.since);
    return reply;
  }

  close(): void {
    clearInterval(this.surveying);
    this.connection.close();
  }

  /** One WAIT serves all the writes that were answered before it leaves. */
  private async wait(socket: Socket): Promise<void> {
    await setImmediate();
    this.nextWait.delete(socket);
    const required = this.waitReplicas ?? this.required.get(socket) ?? (await this.survey(this.nodeOf(socket)));
    if (required === 0) return;
    const confirmed = await this.nodeOf(socket).wait(required, waitMs);
    if (confirmed >= required) return;
    throw new Error(
      `${confirmed} of the ${required} replicas needed confirmed a write within ${waitMs} ms. ` +
        'Bring a replica back, or lower REDIS_WAIT_REPLICAS.',
    );
  }

  private nodeOf(socket: Socket): Redis {
    const node = primariesOf(this.connection.client).find(({ stream }) => stream === socket);
    if (!node || socket.destroyed) throw new Error('The connection closed before the replicas confirmed a write.');
    return node;
  }

  private async surveyAll(): Promise<void> {
    const { client, deadlines } = this.connection;
    const ready = primariesOf(client).filter(({ status }) => status === 'ready');
    await Promise.allSettled(
      ready.map((node) => {
        const { stream } = node;
        return deadlines.limit(this.survey(node), deadlines.now, () => stream.destroy());
      }),
    );
  }

  /** A primary that has lost its replicas may be cut off and about to be replaced, so it still needs one. */
  private async survey(node: Redis): Promise<number> {
    const { stream } = node;
    const info = await readInfo(node, 'replication');
    const id = info.get('master_replid') ?? '';
    if ([...info.values()].some((value) => value.includes('state=online'))) this.hadReplicas.add(id);
    const required = this.hadReplicas.has(id) ? 1 : 0;
    this.required.set(stream, required);
    return required;
  }
}
