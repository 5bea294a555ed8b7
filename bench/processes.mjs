// Starts the benchmark's processes: the server alone on one core, and everything else on the others.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const startTimeoutMs = 60_000;
const stopTimeoutMs = 30_000;
const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** A container may be given any of the machine's cores. */
export function allowedCores() {
  const ranges = /Cpus_allowed_list:\s+(\S+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1].split(',');
  return ranges.flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

export function spawnPinned(command, { isServer, ...options }) {
  const [first, ...others] = allowedCores();
  const cores = isServer || others.length === 0 ? [first] : others;
  const child = spawn('taskset', ['-c', cores.join(), ...command.map(String)], options);
  running.add(child);
  return child.once('exit', () => running.delete(child));
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function isListening(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Resolves once the process listens on the port. Its output goes to the file `log`. */
export async function startListening(command, { port, log, ...options }) {
  const output = openSync(log, 'w');
  const child = spawnPinned(command, { ...options, stdio: ['ignore', output, output] });
  closeSync(output);
  const exited = once(child, 'exit');

  async function stop() {
    child.kill('SIGTERM');
    const timer = setTimeout(() => child.kill('SIGKILL'), stopTimeoutMs);
    await exited;
    clearTimeout(timer);
  }

  const deadline = Date.now() + startTimeoutMs;
  while (!(await isListening(port))) {
    if (!running.has(child) || Date.now() > deadline) {
      await stop();
      const said = readFileSync(log, 'utf8').trim();
      throw new Error(`did not start: ${/^\w*Error.*/m.exec(said)?.[0] ?? said.slice(-300)}`);
    }
    await sleep(100);
  }
  return { pid: child.pid, port, stop };
}
