import type { Logger } from '../../core/logger.js';
import type { Jobs } from '../jobs.js';
import { Outages } from '../outages.js';
import type { EmbeddedSettings } from '../settings.js';
import type { Store } from '../store.js';
import { Database } from './database.js';
import { EmbeddedJobs } from './embedded-jobs.js';
import { EmbeddedStore } from './embedded-store.js';

export function openEmbedded({ directory }: EmbeddedSettings, logger: Logger): { store: Store; jobs: Jobs } {
  const database = new Database(directory, new Outages(`The store in ${directory}`, logger));
  return { store: new EmbeddedStore(database), jobs: new EmbeddedJobs(logger) };
}
