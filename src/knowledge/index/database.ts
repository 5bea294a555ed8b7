import { ConfigurationError, GatewayError } from '../../core/errors.js';

export type Value = string | number | null | Buffer | Float32Array | readonly string[] | readonly number[];

/** One transaction. Statements are PostgreSQL's, with `NOW_MS` for the database's clock; sqlite.ts rewrites the few forms that differ. */
export interface Sql {
  query<Row>(text: string, ...values: Value[]): Promise<Row[]>;
  insert(table: string, rows: readonly Record<string, Value>[]): Promise<void>;
}

export interface Database {
  /** Brings the schema up to date. */
  prepare(): Promise<void>;
  /** Sees one moment throughout. */
  read<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
  write<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
  /** Drops what copies of deleted rows it can. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}

interface ColumnTypes {
  readonly serial: string;
  readonly bytes: string;
  readonly vector: string;
  /** Text that sorts by its bytes. */
  readonly name: string;
}

// A version is one upload of a document, numbered by its job. Add a step to change the schema; never edit one.
const steps = ({ serial, bytes, vector, name }: ColumnTypes): string[] => [
  `CREATE TABLE knowledge_collections (
     id ${serial}, base ${name} NOT NULL, tenant ${name} NOT NULL, model text, dimensions integer, UNIQUE (base, tenant));
   CREATE TABLE knowledge_documents (
     collection bigint NOT NULL, id ${name} NOT NULL, version bigint NOT NULL UNIQUE, job bigint UNIQUE,
     status text NOT NULL, error text, hash text NOT NULL, details text NOT NULL, chunks integer NOT NULL,
     created_at bigint NOT NULL, updated_at bigint NOT NULL, PRIMARY KEY (collection, id));
   CREATE INDEX knowledge_documents_failed ON knowledge_documents (collection, id) WHERE status = 'failed';
   CREATE TABLE knowledge_jobs (
     version ${serial}, collection bigint NOT NULL, document text NOT NULL, details text NOT NULL, size bigint NOT NULL,
     holder text, due_at bigint NOT NULL DEFAULT 0, takes integer NOT NULL DEFAULT 0);
   CREATE INDEX knowledge_jobs_order ON knowledge_jobs (collection, version);
   CREATE TABLE knowledge_uploads (version bigint, part integer, bytes ${bytes} NOT NULL, PRIMARY KEY (version, part));
   CREATE TABLE knowledge_tags (version bigint NOT NULL, tag ${name} NOT NULL);
   CREATE INDEX knowledge_tags_tag ON knowledge_tags (tag, version);
   CREATE INDEX knowledge_tags_version ON knowledge_tags (version);
   CREATE TABLE knowledge_chunks (
     id ${serial}, version bigint NOT NULL, position integer NOT NULL, page integer, image_type text, sketch ${bytes},
     text text NOT NULL, vector ${vector}, image ${bytes}, UNIQUE (version, position));
   CREATE TABLE knowledge_segments (
     id ${serial}, collection bigint NOT NULL, name text NOT NULL, size integer NOT NULL, live integer NOT NULL,
     length bigint NOT NULL, blocks integer NOT NULL, oldest bigint NOT NULL, newest bigint NOT NULL);
   CREATE INDEX knowledge_segments_collection ON knowledge_segments (collection);
   CREATE TABLE knowledge_blocks (id ${serial}, bytes ${bytes} NOT NULL);
   CREATE TABLE knowledge_leases (name text PRIMARY KEY, holder text NOT NULL, due_at bigint NOT NULL)`,
  'ALTER TABLE knowledge_leases ADD COLUMN note text',
];

/** The caller keeps other replicas out meanwhile. */
export async function migrate(sql: Sql, types: ColumnTypes): Promise<void> {
  await sql.query('CREATE TABLE IF NOT EXISTS knowledge_schema (step integer PRIMARY KEY)');
  const { length: done } = await sql.query('SELECT step FROM knowledge_schema');
  const known = steps(types);
  if (done > known.length) {
    throw new ConfigurationError(
      `The knowledge index was written by a newer gateway (schema ${done}; this one reads ${known.length}). Upgrade the gateway.`,
    );
  }
  for (const [offset, step] of known.slice(done).entries()) {
    for (const statement of step.split(';')) await sql.query(statement);
    await sql.insert('knowledge_schema', [{ step: done + offset + 1 }]);
  }
}

/** Only the message is kept of the cause: a driver's error may also quote a row. */
export function unavailable(failure: unknown): GatewayError {
  const { message, code } = failure as NodeJS.ErrnoException;
  return new GatewayError(
    'store_unavailable',
    'The knowledge index is unavailable. Send the same request again shortly.',
    {
      cause: new Error(message || code),
      retryAfterMs: 1000,
    },
  );
}

/** Neither database can hold a NUL or half a surrogate pair in a text. */
export const storable = (text: string): string => text.toWellFormed().replaceAll('\0', ' ');

export function checkNames(names: readonly string[]): void {
  if (names.every((name) => Buffer.byteLength(name) <= 2048 && storable(name) === name)) return;
  throw new GatewayError('invalid_request', 'A document id must be valid Unicode without NUL, of at most 2048 bytes.');
}

export function* pieces<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let at = 0; at < items.length; at += size) yield items.slice(at, at + size);
}
