import type { Role } from '../../config/access-schema.js';
import { httpUrl } from '../../config/fields.js';
import { loadDotEnv, loadSettings } from '../../config/settings.js';
import { CommandError, exitCodes, type Invocation } from '../command.js';

export interface Target {
  readonly url: string;
  readonly key?: string;
}

const loopbackOf: Readonly<Record<string, string>> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** The file's most useful key: one that can also decide approvals, if there is one. */
function keyInFile(role: Role): string | undefined {
  const keys = loadSettings({ requireModel: false }).file.auth.keys.filter(({ roles }) => roles.includes(role));
  return (keys.find(({ roles }) => roles.includes('approve')) ?? keys[0])?.key;
}

/** The gateway that this directory's settings describe, unless options name another. */
export function findTarget({ url, key }: Invocation['values'], role: Role = 'invoke'): Target {
  if (url !== undefined && !httpUrl.safeParse(url).success) {
    throw new CommandError('Write --url as a whole address, such as http://127.0.0.1:8080', exitCodes.usage);
  }
  loadDotEnv();
  const { host, port, apiKey } = loadSettings({ config: {}, requireModel: false });
  if (url !== undefined) return { url: url.trim().replace(/\/+$/, ''), key: key ?? apiKey };
  const name = loopbackOf[host] ?? host;
  return { url: `http://${name.includes(':') ? `[${name}]` : name}:${port}`, key: key ?? apiKey ?? keyInFile(role) };
}
