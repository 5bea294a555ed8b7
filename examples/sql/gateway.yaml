# An analyst that queries a SQLite file, on the model that the OPENAI_* variables name.
tools:
  run_sql:
    description: Runs one SQLite SELECT and returns up to 100 rows. The database is read-only.
    parameters:
      type: object
      properties: { sql: { type: string, maxLength: 10000 } }
      required: [sql]
    module: ./run-sql.mjs
    effect: read

agents:
  analyst:
    # The file that makes the database is also the prompt, so the two cannot drift apart.
    instructions_file: schema.sql
    tools: [run_sql]
