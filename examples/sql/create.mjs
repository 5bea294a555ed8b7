import { readFileSync } from 'node:fs';
import Database from 'libsql';
import { database } from './run-sql.mjs';

const shop = new Database(database);
shop.exec(readFileSync(new URL('schema.sql', import.meta.url), 'utf8'));
shop.exec(`
  INSERT INTO customers VALUES (1, 'Ada', 'London'), (2, '李雷', '杭州');
  INSERT INTO orders VALUES
    (1, 1, '2026-01-05', 'shipped', 4200),
    (2, 1, '2026-02-11', 'refunded', 1500),
    (3, 2, '2026-02-12', 'paid', 9900);
`);
shop.close();
