import { setTimeout as sleep } from 'node:timers/promises';
import type { DocumentPage, DocumentView } from '../../knowledge/service.js';
import type { SyncView } from '../../knowledge/sources/view.js';
import { GatewayClient } from '../chat/client.js';
import { findTarget } from '../chat/target.js';
import { CommandError, exitCodes, type Invocation } from '../command.js';
import { oneLine } from '../printable.js';
import { type Output, Progress } from './progress.js';
import { upload } from './upload.js';

const pollMs = 300;

type Ask = <Data>(path: string, body?: object) => Promise<Data>;

/** Gives all of the base's documents. A round already under way may have missed the latest files, so it is waited out. */
async function synchronise(ask: Ask, progress: Progress): Promise<DocumentView[]> {
  let sync = await ask<SyncView>('/sync', {});
  for (; !sync.started; sync = await ask('/sync', {})) {
    progress.show('Waiting for the synchronisation that is under way');
    await sleep(pollMs);
  }
  for (; sync.status === 'running'; sync = await ask('/sync')) {
    progress.show(`Compared ${sync.added + sync.changed + sync.unchanged + sync.failed} of ${sync.files} files`);
    await sleep(pollMs);
  }
  const { added, changed, unchanged, removed, skipped, failed, failures } = sync;
  progress.nameUnsupported(sync.unsupported);
  for (const { path, reason } of failures) progress.fail(path, reason);
  if (failed > failures.length) progress.say(`${failed - failures.length} more files failed.`);
  progress.failures = failed;
  if (sync.error_message) throw new CommandError(oneLine(sync.error_message));
  progress.say(`${added} added, ${changed} changed, ${unchanged} unchanged, ${removed} removed, ${skipped} skipped.`);
  const documents: DocumentView[] = [];
  for (let cursor: string | null = ''; cursor !== null;) {
    const page: DocumentPage = await ask(`/documents?limit=100${cursor && `&cursor=${encodeURIComponent(cursor)}`}`);
    documents.push(...page.items);
    cursor = page.next_cursor;
  }
  return documents;
}

/** Waits for each document, names what went wrong, and counts those that are ready. */
async function settle(ask: Ask, documents: readonly DocumentView[], progress: Progress): Promise<number> {
  let ready = 0;
  for (const [at, queued] of documents.entries()) {
    let document = queued;
    const { id } = queued;
    for (let waitMs = 0; document.status === 'queued' || document.status === 'processing'; waitMs = pollMs) {
      const pages = document.pages ? `page ${document.pages_read ?? 0} of ${document.pages} in ` : '';
      progress.show(`Indexing ${at + 1} of ${documents.length}: ${pages}${id}`);
      await sleep(waitMs);
      document = await ask(`/documents/${encodeURIComponent(id)}?limit=1`);
    }
    if (document.status === 'failed') {
      progress.fail(id, document.error_message ?? '');
      continue;
    }
    ready++;
    for (const { page, reason } of document.unread)
      progress.say(`warning ${id}: ${page ? `page ${page} is unread: ` : ''}${reason}`);
    for (const { reason } of document.uncaptioned) progress.say(`warning ${id}: a figure has no caption: ${reason}`);
  }
  return ready;
}

export async function run({ operands, values }: Invocation, output: Output = process.stdout): Promise<number> {
  const [base = '', ...paths] = operands;
  const [client, progress] = [new GatewayClient(findTarget(values, 'admin')), new Progress(output)];
  const route = `/knowledge/${encodeURIComponent(base)}`;
  const ask: Ask = async <Data>(path: string, body?: object) => {
    const { data, error, message } = await client.call<Data>(route + path, body);
    if (data && !error) return data;
    const advice = error === 'unauthorized' ? ' Set GATEWAY_API_KEY, or give a key with --key.' : '';
    throw new CommandError(oneLine(message) + advice);
  };
  // A wrong base or key is told once, and before any upload.
  await ask('/documents?limit=1');
  const documents = await (paths.length ? upload(client, route, paths, progress) : synchronise(ask, progress));
  const ready = await settle(ask, documents, progress);
  progress.say(`${ready} ready, ${progress.failures} failed.`);
  return progress.failures ? exitCodes.failed : exitCodes.ok;
}
