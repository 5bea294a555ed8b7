import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import type { JSONRPCMessage } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import { maxResultBytes } from '../../config/agent-schema.js';
import type { McpSettings } from '../../config/tool-schema.js';
import { stringifyJson } from '../../core/json.js';
import { Outage } from '../failures.js';
import { type Link, readMessages } from './link.js';

const graceMs = 1000;
const hasGroups = process.platform !== 'win32';

/** A child process that speaks a message a line. The SDK's own transport would round long integers. */
export class StdioLink implements Link {
  onmessage?: Link['onmessage'];
  onclose?: () => void;
  failure?: Outage;
  private child?: ChildProcessByStdio<Writable, Readable, null>;
  private ended: Promise<unknown> = Promise.resolve();
  private line = '';
  private lineBytes = 0;

  constructor(
    private readonly settings: McpSettings,
    private readonly directory: string,
  ) {}

  // The SDK tells a stdio transport by these two.
  readonly stderr = null;
  get pid(): number | undefined {
    return this.child?.pid;
  }

  withDetails: Link['withDetails'] = (_details, request) => request();

  async start(): Promise<void> {
    const { command = '', args = [], env, stderr = 'ignore' } = this.settings;
    // In a group of its own, it outlasts a Ctrl-C while runs finish, and what a launcher starts ends with it.
    const child = (this.child = spawn(command, args, {
      cwd: this.directory,
      env: { ...getDefaultEnvironment(), ...env },
      stdio: ['pipe', 'pipe', stderr],
      detached: hasGroups,
    }));
    this.ended = new Promise((resolve) => child.once('close', resolve)).then(() => this.onclose?.());
    child.on('error', ({ code }: NodeJS.ErrnoException) => this.fail(`could not be started (${code ?? 'no code'})`));
    child.once('exit', (code, signal) => {
      this.fail(`ended with ${signal ?? `exit code ${code ?? 0}`}`);
      this.kill('SIGKILL');
      // Something that left the group may still hold the pipe.
      setTimeout(() => child.stdout.destroy(), graceMs).unref();
    });
    // The exit tells more than a broken pipe does.
    child.stdin.on('error', () => undefined);
    child.stdout.setEncoding('utf8').on('data', (text: string) => this.read(text));
    await once(child, 'spawn');
  }

  send(message: JSONRPCMessage): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    this.child?.stdin.write(`${stringifyJson(message)}\n`);
    return Promise.resolve();
  }

  async close(): Promise<void> {
    this.child?.stdin.end();
    if (!this.failure) this.kill('SIGTERM');
    const timer = setTimeout(() => this.kill('SIGKILL'), graceMs);
    await this.ended;
    clearTimeout(timer);
  }

  /** Not `readline`, which in Node 24 also ends a line at U+2028, and JSON may hold that unescaped. */
  private read(text: string): void {
    for (const piece of text.split(/(?<=\n)/)) {
      this.line += piece;
      this.lineBytes += Buffer.byteLength(piece);
      if (this.lineBytes > maxResultBytes) return this.overflow();
      if (!piece.endsWith('\n')) return;
      const messages = readMessages(this.line);
      this.line = '';
      this.lineBytes = 0;
      for (const message of messages) this.onmessage?.(message);
    }
  }

  private overflow(): void {
    this.fail(`sent a message of more than ${maxResultBytes / 2 ** 20} MB`);
    this.child?.stdout.destroy();
    this.kill('SIGKILL');
  }

  private fail(what: string): void {
    const cause = new Error(`The MCP server's process ${what}`);
    this.failure ??= new Outage('The service is not running, so nothing was sent.', { cause });
  }

  private kill(signal: NodeJS.Signals): void {
    try {
      if (this.pid) process.kill(hasGroups ? -this.pid : this.pid, signal);
    } catch {
      // It has ended already.
    }
  }
}
