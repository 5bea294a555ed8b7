import { type Dispatcher, request } from 'undici';
import type { NacosSettings } from '../config/nacos-schema.js';
import { isObject } from '../core/json.js';

export type Action = 'login' | 'register' | 'beat' | 'deregister' | 'list';
export type Fields = Readonly<Record<string, string>>;
export type Reply = Readonly<Record<string, unknown>>;

/** Its message names the server and a code. It never quotes a reply, which may echo the credentials. */
export class NacosError extends Error {
  override readonly name = 'NacosError';
}

/** Nacos 2 has only v1, and from 3.2 there is only v3. */
const routes = {
  v3: {
    login: ['POST', '/v3/auth/user/login'],
    register: ['POST', '/v3/client/ns/instance'],
    beat: ['POST', '/v3/client/ns/instance'],
    deregister: ['DELETE', '/v3/client/ns/instance'],
    list: ['GET', '/v3/client/ns/instance/list'],
  },
  v1: {
    login: ['POST', '/v1/auth/users/login'],
    register: ['POST', '/v1/ns/instance'],
    beat: ['PUT', '/v1/ns/instance/beat'],
    deregister: ['DELETE', '/v1/ns/instance'],
    list: ['GET', '/v1/ns/instance/list'],
  },
} as const;

/** Of a heartbeat for an instance that Nacos does not know, in v3 and in v1. */
export const unknownInstanceCodes: readonly unknown[] = [21003, 20404];
const goodCodes = [undefined, 0, 10200, ...unknownInstanceCodes];
const noSuchApi = [404, 410, 501];
const refused = [401, 403];
const requestTimeoutMs = 3000;
const renewAtShare = 0.8;

interface Answer {
  readonly status: number;
  readonly text: string;
}

/** One address of Nacos, with the API that it turned out to serve and the token that it gave. */
export class NacosServer {
  api: keyof typeof routes = 'v3';
  private token?: { readonly value: string; readonly renewAt: number };
  private loggingIn?: Promise<void>;

  constructor(
    readonly url: string,
    private readonly settings: NacosSettings,
    private readonly dispatcher: Dispatcher,
  ) {}

  /** Logs in only when the server asks for it, so credentials may be configured before it checks them. */
  async call(action: Action, fields: Fields): Promise<Reply> {
    if (this.token && Date.now() > this.token.renewAt) await this.logIn();
    let answer = await this.sendInEitherApi(action, fields);
    if (refused.includes(answer.status) && this.settings.username) {
      await this.logIn();
      answer = await this.sendInEitherApi(action, fields);
    }
    return this.read(action, answer);
  }

  private logIn(): Promise<void> {
    const { username = '', password = '' } = this.settings;
    this.token = undefined;
    return (this.loggingIn ??= this.send(this.api, 'login', { username, password })
      .then((answer) => {
        const { accessToken, tokenTtl } = this.read('login', answer);
        if (typeof accessToken !== 'string') throw new NacosError(`${this.url} gave no token`);
        this.token = { value: accessToken, renewAt: Date.now() + Number(tokenTtl) * 1000 * renewAtShare };
      })
      .finally(() => (this.loggingIn = undefined)));
  }

  private async sendInEitherApi(action: Action, fields: Fields): Promise<Answer> {
    const other = this.api === 'v3' ? 'v1' : 'v3';
    const answer = await this.send(this.api, action, fields);
    if (!noSuchApi.includes(answer.status)) return answer;
    const second = await this.send(other, action, fields);
    if (!noSuchApi.includes(second.status)) this.api = other;
    return second;
  }

  private async send(api: keyof typeof routes, action: Action, fields: Fields): Promise<Answer> {
    const [method, path] = routes[api][action];
    const { groupName, serviceName } = fields;
    const grouped = api === 'v1' && serviceName ? { serviceName: `${groupName}@@${serviceName}` } : undefined;
    const form = new URLSearchParams({ ...fields, ...grouped }).toString();
    const inBody = method === 'POST';
    try {
      const { statusCode, body } = await request(this.url + path + (inBody ? '' : `?${form}`), {
        method,
        headers: {
          'user-agent': 'agent-gateway',
          ...(inBody && { 'content-type': 'application/x-www-form-urlencoded; charset=utf-8' }),
          ...(this.token && { authorization: `Bearer ${this.token.value}` }),
        },
        body: inBody ? form : undefined,
        dispatcher: this.dispatcher,
        signal: AbortSignal.timeout(requestTimeoutMs),
      });
      return { status: statusCode, text: await body.text() };
    } catch (error) {
      const { code, name } = error as { code?: unknown; name?: string };
      throw new NacosError(`${this.url} did not answer: ${typeof code === 'string' ? code : name}`);
    }
  }

  private read(action: Action, { status, text }: Answer): Reply {
    const failure = (detail: string): NacosError => new NacosError(`${this.url} answered "${action}" with ${detail}`);
    // Some versions answer a wrong password with 500.
    if (refused.includes(status) || (action === 'login' && status === 500))
      throw failure(`${status}. Check nacos.username, nacos.password and that user's permissions`);
    if (status !== 200) throw failure(String(status));
    let reply: unknown;
    try {
      reply = text === 'ok' ? {} : JSON.parse(text);
    } catch {
      // Reported below.
    }
    if (!isObject(reply)) throw failure('something that is not a reply of Nacos. Check the port and the path');
    if (!goodCodes.includes(reply.code)) throw failure(`code ${Number(reply.code)}`);
    return reply;
  }
}
