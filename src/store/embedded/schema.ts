export const schemaVersion = 1;

export const schema = `
  CREATE TABLE store.sessions (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    version TEXT NOT NULL,
    log_start INTEGER NOT NULL,
    log_length INTEGER NOT NULL,
    due_at INTEGER,
    expires_at INTEGER NOT NULL,
    record TEXT NOT NULL
  );
  CREATE INDEX store.sessions_by_expiry ON sessions (expires_at);
  CREATE INDEX store.sessions_by_due_time ON sessions (due_at) WHERE due_at IS NOT NULL;

  CREATE TABLE store.log (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (session, position)
  );

  CREATE TABLE store.documents (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (session, name)
  );

  CREATE TABLE store.members (
    index_name TEXT NOT NULL,
    member TEXT NOT NULL,
    score INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    UNIQUE (index_name, member)
  );
  CREATE INDEX store.members_by_score ON members (index_name, score, member);
  CREATE INDEX store.members_by_expiry ON members (expires_at);

  CREATE TABLE store.tasks (
    id TEXT PRIMARY KEY,
    due_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    payload TEXT NOT NULL
  );
  CREATE INDEX store.tasks_by_due_time ON tasks (due_at);
  CREATE INDEX store.tasks_by_expiry ON tasks (expires_at);

  CREATE TABLE store.claims (name TEXT PRIMARY KEY, expires_at INTEGER NOT NULL, value TEXT NOT NULL);
  CREATE INDEX store.claims_by_expiry ON claims (expires_at);

  CREATE TABLE store.counters (name TEXT PRIMARY KEY, expires_at INTEGER NOT NULL, total REAL NOT NULL);
  CREATE INDEX store.counters_by_expiry ON counters (expires_at);

  PRAGMA store.user_version = ${schemaVersion};
`;

/** Tables that a store of this version may lack, and that an older gateway can ignore. */
export const additions = `
  CREATE TABLE IF NOT EXISTS store.blobs (
    file TEXT PRIMARY KEY,
    session INTEGER REFERENCES sessions ON DELETE SET NULL,
    name TEXT,
    UNIQUE (session, name)
  );
`;

/** The tables with an `expires_at`. A session takes its log and documents with it. */
export const expiringTables = ['sessions', 'members', 'tasks', 'claims', 'counters'];
