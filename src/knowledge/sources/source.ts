import { isReadable } from '../../media/processing/formats.js';
import type { Failure, Tally } from './view.js';

export interface SourceFile {
  /** From the source's root, with slashes. It becomes the document's id. */
  readonly path: string;
  readonly size: number;
  /** Changes whenever the content may have. In a folder, it ends in `@` and the path of the file's mount point. */
  readonly version: string;
}

/** A failure stands for a file or a folder that could not be looked into. */
export type Entry = SourceFile | Failure | { readonly skipped: string } | { readonly empty: string };

export interface Source {
  /** Throws when the source as a whole cannot be listed to its end. */
  list(signal: AbortSignal): AsyncIterable<Entry>;
  read(path: string, signal: AbortSignal): Promise<Buffer>;
}

/** Dot files, Office's lock files, and what file systems and archivers leave behind. */
export const isHidden = (path: string): boolean => /(^|\/)(\.|~\$|(lost\+found|__MACOSX|@eaDir)(\/|$))/.test(path);

export const isWanted = (path: string): boolean => !isHidden(path) && isReadable(path);

const unsupportedNamed = 20;

export function noteSkipped(tally: Pick<Tally, 'skipped' | 'unsupported'>, path: string): void {
  tally.skipped++;
  if (!isHidden(path) && tally.unsupported.length < unsupportedNamed) tally.unsupported.push(path);
}

/** Such as ENOENT or AccessDenied. The messages beside them can hold a key's id or the server's own paths. */
export function causeOf(error: unknown): string {
  const { code, name } = error as NodeJS.ErrnoException;
  return typeof code === 'string' ? code : name;
}
