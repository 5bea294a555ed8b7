import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { temporaryDirectory } from '../support/gateway.js';
import { useAgents } from './agent.js';

const example = (name: string) => fileURLToPath(new URL(`../../examples/sql/${name}`, import.meta.url));
const agentWith = useAgents();
const directory = temporaryDirectory();
const database = join(directory.path, 'the shop.db');
const numbers = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)';

beforeAll(() => {
  process.env.SQL_DATABASE = database;
  execFileSync(process.execPath, [example('create.mjs')], { env: { SQL_DATABASE: database } });
});
afterAll(directory.remove);

const analyst = () => agentWith(example('gateway.yaml'));

describe('the SQL example', () => {
  it('gives the model the schema, and answers its query', async () => {
    const { call, upstream } = await analyst();
    const sql =
      'SELECT name, sum(total_cents) AS spent FROM orders JOIN customers c ON c.id = customer_id GROUP BY 1 ORDER BY 2 DESC;';
    expect((await call({ sql })).text).toBe(
      '{"columns":["name","spent"],"rows":[["李雷",9900],["Ada",5700]],"more_rows":false}',
    );
    expect(upstream.requests[0].messages[0].content).toContain('CREATE TABLE orders');
    expect((await call({ sql: 'SELECT 9007199254740993 -- an id' })).text).toContain('[[9007199254740993]]');
    expect((await call({ sql: 'SELECT price FROM orders' })).text).toContain('no such column: price');
  });

  it('changes nothing and makes no file', async () => {
    const { call } = await analyst();
    const before = readFileSync(database);
    const statements = [
      'DELETE FROM orders RETURNING id',
      'SELECT 1; DROP TABLE orders',
      'PRAGMA user_version = 7',
      `VACUUM INTO '${join(directory.path, 'copy.db')}'`,
      `ATTACH '${join(directory.path, 'other.db')}' AS other`,
    ];
    for (const sql of statements) {
      expect(await call({ sql })).toMatchObject({ status: 'error', text: expect.stringContaining('Send one SELECT') });
    }
    expect(readFileSync(database).equals(before)).toBe(true);
    expect(readdirSync(directory.path)).toEqual(['the shop.db']);
  });

  it('limits rows, bytes, memory and time', async () => {
    const { call } = await analyst();
    const { result } = await call({ sql: `${numbers} SELECT i FROM n` });
    expect([result.rows.length, result.more_rows]).toEqual([100, true]);
    expect((await call({ sql: 'SELECT hex(zeroblob(200000))' })).text).toContain('too large');
    expect((await call({ sql: 'SELECT length(hex(zeroblob(100000000)))' })).text).toContain('out of memory');
    expect((await call({ sql: `${numbers} SELECT count(*) FROM n` })).text).toContain('stopped after 5 s');
  });
});
