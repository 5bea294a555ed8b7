import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const refusal = (message) => Object.assign(new Error(message), { expose: true });

export const database = process.env.SQL_DATABASE ?? beside('shop.db');
const limits = { rows: 100, seconds: 5, replyBytes: 256 * 1024, memoryBytes: 128 * 1024 * 1024 };

/** libsql blocks its thread until a query ends, so each query gets a process that can be killed. */
export default async function runSql({ sql }, { signal }) {
  const command = [beside('query.mjs'), JSON.stringify({ database, sql, limits })];
  const options = { env: {}, signal, killSignal: 'SIGKILL', maxBuffer: limits.replyBytes };
  try {
    return (await promisify(execFile)(process.execPath, command, options)).stdout;
  } catch (error) {
    if (error.code === 2) throw refusal(`The query failed: ${error.stderr}. Send one SELECT.`);
    if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') throw refusal('The result is too large. Select less.');
    if (error.signal) throw refusal(`The query was stopped after ${limits.seconds} s.`);
    // eslint-disable-next-line preserve-caught-error -- the error's own message quotes the query, which is not for the log
    throw new Error(`The database cannot be queried: ${error.stderr}`);
  }
}
