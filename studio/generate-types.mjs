// Writes Studio's API types from the OpenAPI document of the gateway in dist/.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import typesOf, { astToString } from 'openapi-typescript';
import { loadSettings } from '../dist/config/settings.js';
import { startServer } from '../dist/server.js';

const directory = mkdtempSync(join(tmpdir(), 'agent-gateway-'));
const env = { PORT: '0', DATA_DIR: directory, LOG_LEVEL: 'error' };
// No model is ever asked.
const config = {
  models: { main: { base_url: 'http://model.invalid', model: 'none' } },
  agents: { none: { instructions: 'None.' } },
};
const server = await startServer(loadSettings({ config, env }));
try {
  const document = await (await fetch(`${server.url}/openapi.json`)).json();
  // A run is null only as the `data` of an error.
  delete document.components.schemas.Run.nullable;
  const types = await typesOf(document, { defaultNonNullable: false });
  writeFileSync(new URL('src/api/schema.d.ts', import.meta.url), astToString(types));
} finally {
  await server.close();
  rmSync(directory, { recursive: true });
}
