import { randomUUID } from 'node:crypto';
import { mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { limits } from '../../evaluation/limits.js';
import type { CaseView, ComparisonView, EvaluationView } from '../../evaluation/views.js';
import type { Page } from '../../runs/views/paging.js';
import { GatewayClient } from '../chat/client.js';
import { findTarget } from '../chat/target.js';
import { CommandError, exitCodes, type Invocation } from '../command.js';
import { oneLine } from '../printable.js';
import { junit } from './junit.js';
import { comparisonText, percent, reportText } from './report.js';

const pollMs = 250;
/** An evaluation outlasts a restart of the gateway, so the command waits for one. */
const patienceMs = 60_000;
const interruptedExitCode = 130;

function thresholdOf(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const [, digits, sign] = /^(\d*\.?\d+)(%?)$/.exec(text) ?? [];
  const threshold = Number(`${digits}e${sign ? -2 : 0}`);
  if (threshold <= 1) return threshold;
  throw new CommandError('Write --threshold from 0 to 1, or with a percent sign: 0.9 or 90%', exitCodes.usage);
}

function fileError(what: string): (error: unknown) => never {
  return (error) => {
    throw new CommandError(`${what} (${(error as NodeJS.ErrnoException).code ?? 'unknown cause'}).`);
  };
}

/** The gateway reads the cases, so that a file means the same here and in Studio. */
async function upload(path: string): Promise<{ name: string; data: string }> {
  const unreadable = fileError(`${path} cannot be read`);
  const { size } = await stat(path).catch(unreadable);
  if (size > limits.fileBytes) throw new CommandError(`${path} is larger than ${limits.fileBytes} bytes. Split it.`);
  const bytes = await readFile(path).catch(unreadable);
  if (bytes.length === 0) throw new CommandError(`${path} is empty.`);
  return { name: basename(path), data: bytes.toString('base64') };
}

async function call<Data>(client: GatewayClient, path: string, body?: object, patience = patienceMs): Promise<Data> {
  const headers = body && { 'idempotency-key': randomUUID() };
  for (const giveUpAt = Date.now() + patience; ;) {
    const patient = Date.now() < giveUpAt;
    const calling = client.call<Data>(path, body, headers);
    const reply = await (patient ? calling.catch(() => undefined) : calling);
    if (!reply || (patient && reply.error === 'store_unavailable')) {
      await sleep(pollMs);
      continue;
    }
    if (reply.data && !reply.error) return reply.data;
    const advice = reply.error === 'unauthorized' ? ' Set GATEWAY_API_KEY, or give a key with --key.' : '';
    throw new CommandError(oneLine(reply.message) + advice);
  }
}

/** Shows progress until it has ended. Ctrl-C cancels it. */
async function follow(client: GatewayClient, started: EvaluationView): Promise<EvaluationView> {
  const path = `/evaluations/${started.id}`;
  const cancel = (): void => {
    void client.call(`${path}/cancel`, {}).finally(() => process.exit(interruptedExitCode));
  };
  process.once('SIGINT', cancel).once('SIGTERM', cancel);
  const { isTTY } = process.stderr;
  let [view, shown] = [started, ''];
  for (; view.status === 'running'; view = await call(client, path)) {
    const line = `${view.done}/${view.total} cases, ${view.report.failed} failed`;
    if (line !== shown) process.stderr.write(isTTY ? `\r${line}` : `${line}\n`);
    shown = line;
    await sleep(pollMs);
  }
  if (isTTY) process.stderr.write(`\r${' '.repeat(shown.length)}\r`);
  process.off('SIGINT', cancel).off('SIGTERM', cancel);
  return view;
}

async function casesOf(client: GatewayClient, id: string): Promise<CaseView[]> {
  const cases: CaseView[] = [];
  for (let cursor: string | null = ''; cursor !== null;) {
    const page: Page<CaseView> = await call(client, `/evaluations/${id}/cases?cursor=${cursor}`);
    cases.push(...page.items);
    cursor = page.next_cursor;
  }
  return cases;
}

export async function run({ operands: [file = ''], values, switches }: Invocation): Promise<number> {
  const { agent, match, judge, concurrency, user, junit: junitPath } = values;
  const threshold = thresholdOf(values.threshold);
  const attachments = [await upload(file)];
  const client = new GatewayClient(findTarget(values, 'admin'));
  const baseline = values.compare && encodeURIComponent(values.compare);
  // Before anything is spent. With no gateway there, it also fails at once.
  await call(client, baseline ? `/evaluations/${baseline}` : '/evaluations?limit=1', undefined, 0);

  const body = { agent, match, judge, concurrency, user_id: user, run_writes: switches.has('run-writes'), attachments };
  const started = await call<EvaluationView>(client, '/evaluations', body);
  console.error(oneLine(`Evaluation ${started.id}: ${started.total} cases for ${started.agent}`));
  const view = await follow(client, started);
  const cases = await casesOf(client, view.id);
  console.log(reportText(view, cases));
  if (junitPath) {
    await mkdir(dirname(junitPath), { recursive: true })
      .then(() => writeFile(junitPath, junit(view, cases)))
      .catch(fileError(`${junitPath} cannot be written`));
  }
  if (baseline)
    console.log(comparisonText(await call<ComparisonView>(client, `/evaluations/${view.id}/compare/${baseline}`)));

  if (view.status !== 'completed')
    throw new CommandError(
      oneLine(`It was ${view.status} after ${view.done} of ${view.total} cases. ${view.reason ?? ''}`),
    );
  const { accuracy = 0 } = view.report;
  if (threshold === undefined || accuracy >= threshold) return exitCodes.ok;
  throw new CommandError(`Accuracy ${percent(accuracy)} is below ${percent(threshold)}.`, exitCodes.belowThreshold);
}
