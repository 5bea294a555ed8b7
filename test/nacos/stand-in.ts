import { until } from '../support/client.js';
import { startService } from '../tool-sources/harness.js';

/** The naming and login routes of Nacos 2 (`v1`) or of Nacos 3.2 (`v3`). Each answers 404 to the other's. */
export async function startNacos(api: string, password?: string) {
  const [base, login] =
    api === 'v3' ? ['/v3/client/ns/instance', '/v3/auth/user/login'] : ['/v1/ns/instance', '/v1/auth/users/login'];
  const nacos = {
    /** By `namespace/group@@service/ip:port`. */
    instances: new Map<string, any>(),
    tokens: new Set<string>(),
    tokenTtl: 18_000,
    /** What it was asked to do, in order. */
    actions: [] as string[],
    add(name: string, { url }: { url: string }, fields = {}) {
      const { hostname: ip, port } = new URL(url);
      const instance = { ip, port: Number(port), weight: 1, healthy: true, enabled: true, ...fields };
      nacos.instances.set(`public/DEFAULT_GROUP@@${name}/${ip}:${port}`, instance);
      return instance;
    },
    /** Resolves when a list that was made after this call has been taken in. */
    async polled() {
      const wanted = nacos.count('list') + 2;
      await until(() => nacos.count('list') >= wanted);
    },
    count: (action: string) => nacos.actions.filter((one) => one === action).length,
  };

  const service = await startService(({ method, url, headers, body }, response) => {
    const { pathname, searchParams } = new URL(url, 'http://nacos');
    const fields = Object.fromEntries([...searchParams, ...new URLSearchParams(body)]);
    const refuse = (status: number) => ((response.statusCode = status), `Refused: ${body}`);
    const done = (data: unknown) => (api === 'v3' ? { code: 0, message: 'success', data } : data);
    const action = {
      [`POST /nacos${login}`]: 'login',
      [`POST /nacos${base}`]: api === 'v3' && fields.heartBeat === 'true' ? 'beat' : 'register',
      [`DELETE /nacos${base}`]: 'deregister',
      [`GET /nacos${base}/list`]: 'list',
      ...(api === 'v1' && { [`PUT /nacos${base}/beat`]: 'beat' }),
    }[`${method} ${pathname}`];
    if (!action) return refuse(404);
    const allowed =
      action === 'login' ? fields.password === password : !password || nacos.tokens.has(headers.authorization);
    nacos.actions.push(allowed ? action : 'refusal');
    if (!allowed) return refuse(403);
    if (action === 'login') {
      const accessToken = `token-${nacos.actions.length}`;
      nacos.tokens.add(`Bearer ${accessToken}`);
      return { accessToken, tokenTtl: nacos.tokenTtl };
    }

    const name = api === 'v3' ? `${fields.groupName}@@${fields.serviceName}` : fields.serviceName;
    const prefix = `${fields.namespaceId}/${name}/`;
    const key = `${prefix}${fields.ip}:${fields.port}`;
    if (action === 'list') {
      const hosts = [...nacos.instances].filter(([one]) => one.startsWith(prefix)).map(([, instance]) => instance);
      return done(api === 'v3' ? hosts : { hosts });
    }
    if (action === 'beat' && nacos.instances.has(key)) return done({ code: 10200 });
    if (action === 'beat') return { code: api === 'v3' ? 21003 : 20404 };
    if (action === 'register') nacos.instances.set(key, { ...fields, healthy: true });
    else nacos.instances.delete(key);
    return done('ok');
  });
  return Object.assign(nacos, service);
}
