import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { ConfigurationError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import type { Jobs } from '../jobs.js';
import { Outages } from '../outages.js';
import type { RedisSettings } from '../settings.js';
import type { Store } from '../store.js';
import { describe, parseAddress } from './address.js';
import { type Client, createClient, primariesOf, type Target } from './clients.js';
import { Connection } from './connection.js';
import { readInfo, warningsAbout } from './info.js';
import { Keys } from './keys.js';
import { RedisJobs } from './redis-jobs.js';
import { RedisStore } from './redis-store.js';
import { Replication } from './replication.js';

const firstConnectionMs = 2000;
const ignore = (): void => undefined;

/** Waits briefly for Redis. If it is down, the store refuses callers until it comes. */
export async function openRedis(settings: RedisSettings, logger: Logger): Promise<{ store: Store; jobs: Jobs }> {
  if (/[{}]/.test(settings.prefix)) {
    throw new ConfigurationError('REDIS_PREFIX must not contain { or }: the gateway sets its own hash tags.');
  }
  const target = targetOf(settings);
  const keys = new Keys(settings.prefix, target.topology === 'cluster');
  const outages = new Outages(describe(target), logger);
  const connect = (): Connection => new Connection(createClient(target).on('error', ignore), outages);
  const connections = [connect(), connect(), connect(), connect()] as const;
  const [main, durable, queue, { client: subscriber }] = connections;

  let subscribed = false as boolean;
  subscriber.on('ready', () => {
    const subscribing = subscriber.subscribe(keys.changes).catch((error: unknown) => {
      logger.warn({ cause: (error as Error).message }, 'Cannot hear changes from Redis. Waiting callers will poll.');
    });
    void subscribing.then(() => (subscribed = true));
  });
  warnAboutSettings(main.client, logger);

  let lastError: Error | undefined;
  let refusal: ConfigurationError | undefined;
  const remember = (error: Error & { lastNodeError?: Error }): void => {
    lastError = error.lastNodeError ?? error;
    refusal ??= refusalIn(lastError, target);
  };
  main.client.on('error', remember).on('node error', remember);
  const isReady = (): boolean => subscribed && connections.every(({ ready }) => ready);
  for (let waited = 0; waited < firstConnectionMs && !refusal && !isReady(); waited += 10) await setTimeout(10);

  if (refusal) {
    for (const connection of connections) connection.close();
    throw refusal;
  }
  if (!main.ready) outages.failed(lastError ?? new Error(`No answer within ${firstConnectionMs} ms.`));
  // A refused command says only that there is no connection. This says why.
  main.client.on('error', () => outages.failed(lastError));
  return {
    store: new RedisStore(keys, main, new Replication(durable, settings.waitReplicas), subscriber),
    jobs: new RedisJobs(keys, queue, logger),
  };
}

export function targetOf({ url, tlsCaFile }: RedisSettings): Target {
  const address = parseAddress(url);
  if (tlsCaFile === undefined) return address;
  if (!address.tls) {
    throw new ConfigurationError('REDIS_CA_FILE is set, but REDIS_URL does not use TLS. Start the URL with rediss.');
  }
  try {
    return { ...address, ca: readFileSync(tlsCaFile) };
  } catch (cause) {
    throw new ConfigurationError(`Cannot read REDIS_CA_FILE (${(cause as Error).message}).`, { cause });
  }
}

/** Recognises the errors that waiting will not mend. */
function refusalIn({ message }: Error, target: Target): ConfigurationError | undefined {
  if (/WRONGPASS|NOAUTH|invalid password/.test(message)) {
    const part = message.includes('sentinel') ? 'sentinel_password' : 'the user and password';
    return new ConfigurationError(`${describe(target)} refused the credentials. Check ${part} in REDIS_URL.`);
  }
  if (/DB index|SELECT is not allowed/.test(message)) {
    return new ConfigurationError(`${describe(target)} has no database ${target.db}. Correct REDIS_URL.`);
  }
  return undefined;
}

function warnAboutSettings(client: Client, logger: Logger): void {
  const given = new Set<string>();
  const check = async (): Promise<void> => {
    const infos = await Promise.all(primariesOf(client).map((node) => readInfo(node)));
    for (const warning of infos.flatMap((info) => warningsAbout(info, client.isCluster))) {
      if (!given.has(warning)) logger.warn({}, warning);
      given.add(warning);
    }
  };
  client.on('ready', () => void check().catch(ignore));
}
