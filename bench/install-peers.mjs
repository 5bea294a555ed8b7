import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

const folder = join(import.meta.dirname, 'peers');
const stamp = join(folder, 'node_modules', '.installed');

/** Installs the peers for the given Node, unless that is done already. */
export function installPeers({ path, version }) {
  const wanted = `${version}\n${readFileSync(join(folder, 'package.json'), 'utf8')}`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;

  const prefix = dirname(dirname(path));
  const env = {
    ...process.env,
    PATH: `${dirname(path)}${delimiter}${process.env.PATH}`,
    DO_NOT_TRACK: '1',
    SCARF_ANALYTICS: 'false',
    // LangGraph's SQLite must be compiled against the headers of the Node that will load it.
    ...(existsSync(join(prefix, 'include/node/node.h')) && { npm_config_nodedir: prefix }),
  };
  const npm = (...args) => spawnSync('npm', args, { cwd: folder, env, stdio: ['ignore', 2, 2] }).status === 0;

  console.error('Installing the peers in bench/peers. Compiling SQLite for LangGraph can take a few minutes.');
  if (!npm('install', '--no-package-lock', '--ignore-scripts', '--no-audit', '--no-fund')) {
    throw new Error('The peers could not be installed; npm says why above.');
  }
  // Without SQLite the other peers still run, and the next benchmark tries again.
  if (npm('rebuild', 'better-sqlite3')) writeFileSync(stamp, wanted);
}
