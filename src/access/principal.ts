import type { IncomingMessage } from 'node:http';

/** Whom a request's credentials stand for. */
export interface Principal {
  readonly tenant: string;
  /** Set when the credentials fix the user. Without it, the caller is a trusted backend that names one. */
  readonly userId?: string;
}

/** Throws a `GatewayError` to refuse the request. */
export type Authenticate = (request: IncomingMessage) => Principal | Promise<Principal>;
