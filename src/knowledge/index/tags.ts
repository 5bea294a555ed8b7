// A tag is the digest of a collection, a metadata field and one value, so one ordinary index serves every filter.
import { hash } from 'node:crypto';
import { stringifyJson } from '../../core/json.js';
import type { MetadataFilter } from '../../core/knowledge.js';
import type { Sql } from './database.js';
import type { Description } from './index.js';

/** For each field, the tags of its values. */
export function tagsOf(collection: number, fields: Description['metadata']): string[][] {
  return Object.entries(fields).map(([field, values]) =>
    [...new Set([values].flat())]
      .filter((value) => typeof value !== 'object')
      .map((value) => hash('sha256', stringifyJson([collection, field, value]), 'base64').slice(0, 22)),
  );
}

/** The versions, published or not, whose metadata passes the filter. Nothing when it has no condition. */
export async function versionsPassing(
  sql: Sql,
  collection: number,
  filter: MetadataFilter = {},
): Promise<Set<number> | undefined> {
  let passing: Set<number> | undefined;
  for (const tags of tagsOf(collection, filter)) {
    const [row] = await sql.query<{ list: string | null }>(
      `SELECT string_agg(CAST(version AS text), ',') AS list FROM knowledge_tags WHERE tag = ANY($1)`,
      tags,
    );
    const versions = JSON.parse(`[${row?.list ?? ''}]`) as number[];
    passing = new Set(versions.filter((version) => passing?.has(version) ?? true));
  }
  return passing;
}
