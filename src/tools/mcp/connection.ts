import { Client, ProtocolError, SdkHttpError } from '@modelcontextprotocol/client';
import { unlessAborted } from '../../core/unless-aborted.js';
import { Outage } from '../failures.js';
import { causeOf } from './failures.js';
import { type Link, SessionLost } from './link.js';

export interface Session {
  readonly client: Client;
  readonly link: Link;
}

/** `legacy` opens with `initialize`; `auto` first asks whether the server speaks the newer protocol. */
export type Handshake = 'auto' | 'legacy';

const handshakeTimeoutMs = 30_000;

function notConnected(cause: Error): Outage {
  return new Outage('The service could not be reached, so nothing was sent.', { cause });
}

/** The one session that all callers share, opened when it is needed and again when it is lost. */
export class Connection {
  private current?: Session;
  private opening?: Promise<Session>;
  private readonly links = new Set<Link>();
  private readonly users = new Map<Session, number>();
  private closed = false;

  constructor(
    private readonly newLink: () => Link,
    /** The second is tried when the server refuses the first. */
    private readonly handshakes: readonly [Handshake, Handshake],
    /** The server's tools may have changed. */
    private readonly onChange: () => void,
  ) {}

  /** Repeats `work` only when the server refused it for want of a session, and only once. */
  async use<Result>(signal: AbortSignal, work: (session: Session) => Promise<Result>): Promise<Result> {
    try {
      return await this.attempt(signal, work);
    } catch (error) {
      if (!(error instanceof SessionLost)) throw error;
      this.onChange();
      return this.attempt(signal, work);
    }
  }

  /** The next caller gets a new session. Calls under way finish on the old one. */
  retire(session: Session): void {
    if (this.current === session) this.current = undefined;
    if (!this.users.has(session)) void this.end(session.link);
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.links].map((link) => this.end(link)));
  }

  private async attempt<Result>(signal: AbortSignal, work: (session: Session) => Promise<Result>): Promise<Result> {
    if (this.current?.link.failure) this.retire(this.current);
    const session = this.current ?? (await this.opened(signal));
    this.users.set(session, (this.users.get(session) ?? 0) + 1);
    try {
      return await work(session);
    } finally {
      const left = (this.users.get(session) ?? 1) - 1;
      if (left) this.users.set(session, left);
      else this.users.delete(session);
      if (this.current !== session) this.retire(session);
    }
  }

  /** One caller may give up on a handshake that others still wait for. */
  private opened(signal: AbortSignal): Promise<Session> {
    this.opening ??= this.open().finally(() => (this.opening = undefined));
    return unlessAborted(this.opening, signal).catch((error: unknown) => {
      throw signal.aborted ? notConnected(new Error('The MCP server did not finish its handshake in time')) : error;
    });
  }

  private async open([mode, next]: readonly [Handshake, Handshake?] = this.handshakes): Promise<Session> {
    if (this.closed) throw notConnected(new Error('The gateway is shutting down'));
    const link = this.newLink();
    this.links.add(link);
    const client = new Client(
      { name: 'agent-gateway', version: '1' },
      // Answering a server's request for input would send the call a second time.
      { versionNegotiation: { mode }, inputRequired: { autoFulfill: false } },
    );
    client.setNotificationHandler('notifications/tools/list_changed', this.onChange);
    try {
      await client.connect(link, { timeout: handshakeTimeoutMs });
    } catch (error) {
      const refused = error instanceof ProtocolError || (error instanceof SdkHttpError && error.status >= 500);
      const cause = causeOf(error, link);
      void this.end(link);
      if (refused && next) return this.open([next]);
      throw notConnected(cause);
    }
    client.onclose = () => {
      if (this.current?.link === link) this.onChange();
    };
    return (this.current = { client, link });
  }

  private async end(link: Link): Promise<void> {
    await link.close();
    this.links.delete(link);
  }
}
