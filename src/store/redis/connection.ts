import type { Socket } from 'node:net';
import { Cluster, Command, Redis } from 'ioredis';
import { type Outages, storeUnavailable } from '../outages.js';
import { type Client, primariesOf } from './clients.js';
import { Deadlines, type Waiter } from './deadlines.js';
import type { Script } from './script.js';

export type Argument = string | number | Buffer;

const asText = { replyEncoding: 'utf8' } as const;
const refreshEveryMs = 250;

/** One run of a script. It learns which socket took it, which on a cluster is only known after redirections. */
export class Call implements Waiter {
  serial?: number;
  socket?: Socket;
  expired = false;
  reject?: (error: Error) => void;

  constructor(
    readonly since: number,
    /** Its reply is bytes. */
    readonly binary = false,
  ) {}

  expire(error: Error): void {
    this.expired = true;
    this.reject?.(error);
    // The socket may be dead without our being told. Until a new one is ready, callers are refused at once.
    this.socket?.destroy();
  }
}

class ScriptCommand extends Command {
  constructor(
    name: string,
    values: Argument[],
    private readonly call: Call,
  ) {
    super(name, values, call.binary ? {} : asText);
  }

  override toWritable(socket: Socket): string | Buffer {
    // A cluster client holds a command while it follows a redirection. One reported as failed must not run later.
    if (this.call.expired) return 'PING\r\n';
    this.call.socket = socket;
    // The commands of one turn of the event loop leave in one system call.
    if (!socket.writableCorked) {
      socket.cork();
      setImmediate(() => socket.uncork());
    }
    return super.toWritable(socket);
  }
}

/** A Redis client whose every failure, and silence, becomes `store_unavailable` within a second. */
export class Connection {
  readonly deadlines = new Deadlines();
  private refreshedAt = 0;
  private closed = false;

  constructor(
    readonly client: Client,
    private readonly outages: Outages,
  ) {}

  get ready(): boolean {
    return this.client.status === 'ready' && primariesOf(this.client).every((node) => node.status === 'ready');
  }

  run<T>(script: Script, keys: string[], values: Argument[], call = new Call(this.deadlines.now)): Promise<T> {
    return new Promise((resolve, reject) => {
      const succeed = (reply: unknown): void => {
        this.deadlines.remove(call);
        if (!call.expired) this.outages.succeeded();
        resolve(reply as T);
      };
      const fail = (error: Error): void => {
        this.deadlines.remove(call);
        reject(this.failed(error));
      };
      const send = (name: string, source: string): Promise<unknown> => {
        const command = new ScriptCommand(name, [source, keys.length, ...keys, ...values], call);
        this.client.sendCommand(command);
        return command.promise;
      };
      call.reject = fail;
      this.deadlines.add(call);
      send('evalsha', script.sha).then(succeed, (error: unknown) => {
        if ((error as Error).message.startsWith('NOSCRIPT')) send('eval', script.source).then(succeed, fail);
        else fail(error as Error);
      });
    });
  }

  /** Gives the same guarantee to commands that went to the client by another way. */
  async guard<T>(work: Promise<T>, since?: number): Promise<T> {
    try {
      return await this.deadlines.limit(work, since);
    } catch (error) {
      throw this.failed(error);
    }
  }

  private failed(error: unknown): Error {
    if (this.closed) return storeUnavailable(new Error('The store is closed.'));
    const { client } = this;
    // After a failover the name may lead to the new primary, while this socket still leads to the old one.
    if (client instanceof Redis && client.status === 'ready' && String(error).includes('READONLY'))
      client.stream.destroy();
    if (client instanceof Cluster && client.status === 'ready' && Date.now() - this.refreshedAt > refreshEveryMs) {
      this.refreshedAt = Date.now();
      client.refreshSlotsCache();
    }
    return this.outages.failed(error);
  }

  close(): void {
    this.closed = true;
    this.client.disconnect();
  }
}
