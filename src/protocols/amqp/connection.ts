import { unescape } from 'node:querystring';
import { type Channel, type ChannelModel, credentials, type SocketOptions } from 'amqplib';

const connectTimeoutMs = 10_000;
const notFound = 404;

export function connectOptions(url: string, signal: AbortSignal): SocketOptions & { signal: AbortSignal } {
  const { username, password } = new URL(url);
  return {
    noDelay: true,
    timeout: connectTimeoutMs,
    signal,
    clientProperties: { connection_name: 'agent-gateway' },
    // The library would read the address's percent-encoded bytes as Latin-1.
    credentials: username || password ? credentials.plain(unescape(username), unescape(password)) : undefined,
  };
}

/** A refusal closes the channel that it happens on, so this work gets one of its own. */
export async function aside(connection: ChannelModel, work: (channel: Channel) => Promise<unknown>): Promise<void> {
  const channel = await connection.createChannel();
  await work(channel.on('error', () => undefined));
  await channel.close();
}

export async function hasQueue(connection: ChannelModel, name: string): Promise<boolean> {
  try {
    await aside(connection, (channel) => channel.checkQueue(name));
    return true;
  } catch (error) {
    if ((error as { code?: number }).code !== notFound) throw error;
    return false;
  }
}
