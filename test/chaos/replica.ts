import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { Client } from '../support/client.js';
import type { Tally } from './tally.js';

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

const drainLimitMs = 60_000;
const countedLines: Record<string, string> = {
  'continuing a run whose lease lapsed': 'runs recovered after a lapsed lease',
  'retry joined its run': 'retries that joined their run',
};

export interface Launch {
  main: string;
  directory: string;
  redisUrl: string;
  /** A file that gets every line that the replicas write. */
  log?: string;
}

/** One gateway process, and those that take its place. */
export class Replica {
  /** Absent while no process listens. A frozen or draining one keeps it, as behind a slow load balancer. */
  client?: Client;
  private child?: ChildProcess;
  private closed?: Promise<unknown[]>;

  constructor(
    readonly name: string,
    private readonly launch: Launch,
    private readonly tally: Tally,
  ) {}

  start() {
    const { main, directory, redisUrl } = this.launch;
    const env = { PORT: '0', REDIS_URL: redisUrl, REPLICA: this.name, SHUTDOWN_TIMEOUT: '200ms' };
    const child = spawn(process.execPath, [main], { cwd: directory, env, stdio: ['ignore', 'pipe', 'pipe'] });
    running.add((this.child = child));
    this.closed = once(child, 'close');
    let errors = '';
    child.stderr.on('data', (text) => (errors += text));
    return new Promise<void>((resolve, reject) => {
      createInterface(child.stdout).on('line', (line) => {
        this.read(line);
        if (this.client) resolve();
      });
      child.on('exit', () => (this.client = undefined));
      child.on('close', (code) => {
        running.delete(child);
        const detail = `${this.name} exited with ${code}: ${errors}`;
        if (!child.killed || code) this.tally.violation('replica crashed', detail);
        reject(new Error(detail));
      });
    });
  }

  freeze = () => void this.child?.kill('SIGSTOP');
  thaw = () => void this.child?.kill('SIGCONT');

  async kill() {
    this.client = undefined;
    this.child?.kill('SIGKILL');
    await this.closed;
  }

  async drain() {
    this.child?.kill('SIGTERM');
    const timer = setTimeout(() => {
      this.tally.violation('drain never ended', this.name);
      void this.kill();
    }, drainLimitMs);
    await this.closed;
    clearTimeout(timer);
  }

  private read(line: string) {
    if (this.launch.log) appendFileSync(this.launch.log, `${this.name} ${line}\n`);
    const { msg, url, status } = parseOrSkip(line);
    if (msg === 'listening') this.client = new Client(url);
    if (countedLines[msg]) this.tally.count(countedLines[msg]);
    if (status === 'abandoned') this.tally.count('attempts abandoned by a holder that lost its lease');
    if (/^(unhandled rejection|sweep failed)$/.test(msg)) this.tally.violation('internal error', line);
  }
}

/** A kill can cut the last line short. */
function parseOrSkip(line: string) {
  try {
    return JSON.parse(line);
  } catch {
    return {};
  }
}
