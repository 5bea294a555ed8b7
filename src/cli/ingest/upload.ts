import { readFile, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { FormData } from 'undici';
import type { DocumentPage, DocumentView } from '../../knowledge/service.js';
import { Folder } from '../../knowledge/sources/folder.js';
import { causeOf, noteSkipped } from '../../knowledge/sources/source.js';
import type { GatewayClient } from '../chat/client.js';
import type { Progress } from './progress.js';

/** Files by their ids: a file's name, or its path within a folder that was named. */
async function find(paths: readonly string[], progress: Progress): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const tally = { skipped: 0, unsupported: [] };
  const add = (id: string, file: string): void => {
    const other = files.get(id) ?? file;
    if (resolve(other) === resolve(file)) files.set(id, file);
    else progress.fail(file, `${other} has the same id, "${id}". Name a folder that holds both.`);
  };
  for (const path of paths) {
    try {
      if ((await stat(path)).isFile()) add(basename(path), path);
      else {
        for await (const entry of new Folder(path).list(new AbortController().signal)) {
          if ('skipped' in entry) noteSkipped(tally, entry.skipped);
          else if ('reason' in entry) progress.fail(join(path, entry.path), entry.reason);
          else if ('path' in entry) add(entry.path, join(path, entry.path));
        }
      }
    } catch (error) {
      progress.fail(path, `It cannot be read (${causeOf(error)}).`);
    }
  }
  progress.nameUnsupported(tally.unsupported);
  if (tally.skipped) progress.say(`Skipped ${tally.skipped} hidden or unsupported files.`);
  if (files.size === 0 && !progress.failures) progress.fail(paths.join(', '), 'There is no file that can be read.');
  return files;
}

/** Gives the documents that the gateway took and queued. */
export async function upload(
  client: GatewayClient,
  route: string,
  paths: readonly string[],
  progress: Progress,
): Promise<DocumentView[]> {
  const files = await find(paths, progress);
  const queued: DocumentView[] = [];
  for (const [id, file] of files) {
    progress.show(`Uploading ${queued.length + 1} of ${files.size}: ${id}`);
    const bytes = await readFile(file).catch((error: unknown) =>
      progress.fail(file, `It cannot be read (${causeOf(error)}).`),
    );
    if (!bytes) continue;
    const form = new FormData();
    form.set('id', id);
    form.set('file', new Blob([bytes]), basename(id));
    const { data, error, message } = await client.call<DocumentPage>(`${route}/documents?async=true`, form);
    if (data && !error) queued.push(...data.items);
    else progress.fail(id, message);
  }
  return queued;
}
