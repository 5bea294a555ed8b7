import { setImmediate } from 'node:timers/promises';
import { lowerAscii, type Position, type Scan } from '../listing.js';
import type { Commit, IndexBounds, IndexQuery } from '../store.js';
import { type Database, text } from './database.js';

const membersPerScan = 5000;
// No UTF-8 text holds the byte ff, so this range is all that starts with the key.
const ofSession = "member >= ?2 AND member < ?2 || x'ff'";

export function writeIndexes(database: Database, { key, erase, unindex = [], index = [] }: Commit): void {
  for (const name of erase?.indexes ?? []) {
    database.run(`DELETE FROM members WHERE index_name = ?1 AND ${ofSession}`, [name, key]);
  }
  for (const entry of unindex) {
    database.run('DELETE FROM members WHERE index_name = ? AND member = ?', [entry.index, entry.member]);
  }
  for (const { index: name, member, score, keepMs } of index) {
    database.run('REPLACE INTO members VALUES (?, ?, ?, ?)', [name, member, score, score + keepMs]);
  }
}

export function addMembers(database: Database, index: string, entries: readonly Position[], bounds: IndexBounds): void {
  for (const { member, score } of entries) {
    database.run('REPLACE INTO members VALUES (?, ?, ?, ?)', [index, member, score, score + bounds.keepMs]);
  }
  database.run(
    `DELETE FROM members WHERE rowid IN
     (SELECT rowid FROM members WHERE index_name = ? ORDER BY score DESC, member DESC LIMIT -1 OFFSET ?)`,
    [index, bounds.capacity],
  );
}

export function scanOf(database: Database, index: string, { key, containing, search, limit }: IndexQuery): Scan {
  // The plus sign keeps SQLite from walking the whole index by score to find one session's few members.
  const score = key === undefined ? 'score' : '+score';
  const source = `FROM members WHERE index_name = ?1 ${key === undefined ? '' : `AND ${ofSession}`}
    AND (${score}, member) < (?3, ?4) AND ${score} >= ?5`;
  const select = (filter: string, range: string): string =>
    `SELECT CAST(member AS BLOB), score ${source} ${filter} ORDER BY ${score} DESC, member DESC ${range}`;
  const texts = search ? [...containing, lowerAscii(search)] : containing;
  const needles = texts
    .map((_, position) => `AND instr(${position < containing.length ? 'member' : 'lower(member)'}, ?${position + 7})`)
    .join(' ');
  const positions = (sql: string, values: (string | number)[]): Position[] =>
    (database.rows(sql, values) as [Buffer, number][]).map((row) => ({ member: text(row[0]), score: row[1] }));

  return async (after, lowestScore) => {
    await setImmediate();
    return database.read(() => {
      const start = [index, key ?? '', after?.score ?? Number.MAX_VALUE, after?.member ?? ''];
      const [next] = positions(select('', `LIMIT 1 OFFSET ${membersPerScan}`), [...start, lowestScore]);
      const matches = positions(select(needles, 'LIMIT ?6'), [...start, next?.score ?? lowestScore, limit, ...texts]);
      // The step took in every tie with its last score, so the next one starts below them all.
      return {
        entries: matches.map((match) => ({ index, ...match })),
        next: next && { score: next.score, member: '' },
      };
    });
  };
}
