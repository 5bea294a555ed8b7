// One query, in a process of its own. Exit code 2 means that the query is at fault.
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import Database from 'libsql';
import { stringify } from 'lossless-json';

const { database, sql, limits } = JSON.parse(process.argv[2]);

// The clock runs here, so that it also holds when the gateway is gone.
new Worker(`setTimeout(() => process.kill(process.pid, 'SIGKILL'), ${limits.seconds * 1000})`, { eval: true }).unref();

// libsql ignores its `readonly` option. With this, SQLite opens the file for reading only.
const connection = new Database(`${pathToFileURL(database).href}?mode=ro`);
connection.exec(`PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = ${limits.memoryBytes}`);

try {
  // Only a SELECT parses as a subquery. ATTACH and VACUUM INTO, which reach other files, do not.
  const select = `SELECT * FROM (\n${sql.trim().replace(/;$/, '')}\n)`;
  const statement = connection.prepare(select).raw(true).safeIntegers(true);
  const rows = [];
  for (const row of statement.iterate([])) if (rows.push(row) > limits.rows) break;
  const columns = statement.columns().map(({ name }) => name);
  process.stdout.write(stringify({ columns, rows: rows.slice(0, limits.rows), more_rows: rows.length > limits.rows }));
} catch (error) {
  process.stderr.write(error.message);
  process.exitCode = 2;
}
