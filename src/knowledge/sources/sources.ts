import { hash } from 'node:crypto';
import { posix, resolve } from 'node:path';
import type { SourceSettings } from '../../config/knowledge-source-schema.js';
import { GatewayError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import type { KnowledgeIndex } from '../index/index.js';
import { Intake } from '../intake.js';
import type { Knowledge } from '../knowledge.js';
import { checkpointOf, recipeOf } from '../uploads.js';
import type { IngestionWorker } from '../worker.js';
import { Folder } from './folder.js';
import { Following } from './following.js';
import type { Source } from './source.js';
import { type Follower, Synchroniser } from './synchronise.js';
import type { SyncView } from './view.js';

const documentsAtOnce = 500;

async function open(settings: SourceSettings, directory: string): Promise<Source> {
  if ('folder' in settings) return new Folder(resolve(directory, settings.folder));
  return new (await import('./bucket.js')).Bucket(settings);
}

/** The bases that follow a source, under the reading of the configuration that is in use. */
export class Sources {
  private knowledge?: Knowledge;
  private followings = Promise.resolve(new Map<string, Following>());
  private closed = false;

  constructor(
    private readonly index: KnowledgeIndex,
    private readonly worker: IngestionWorker,
    private readonly logger: Logger,
  ) {}

  /** Does nothing when it already follows this reading. */
  follow(knowledge: Knowledge): void {
    if (this.closed || knowledge === this.knowledge) return;
    this.knowledge = knowledge;
    this.followings = this.stop().then(async () => {
      const followings = new Map<string, Following>();
      for (const base of knowledge.names) {
        const { source } = knowledge.base(base);
        if (source) followings.set(base, await this.following(knowledge, base, source));
      }
      return followings;
    });
  }

  async sync(knowledge: Knowledge, base: string, start: boolean): Promise<SyncView> {
    this.follow(knowledge);
    const following = (await this.followings).get(base);
    if (following) return start ? following.start(true) : following.view();
    throw new GatewayError('invalid_request', 'This base has no "source" in its configuration. Upload files to it.');
  }

  close(): Promise<void> {
    this.closed = true;
    return this.stop();
  }

  private async stop(): Promise<void> {
    await Promise.all(Array.from((await this.followings).values(), (following) => following.close()));
  }

  private async following(knowledge: Knowledge, base: string, settings: SourceSettings): Promise<Following> {
    const source = await open(settings, knowledge.settings.directory);
    return new Following({
      base,
      everyMs: settings.every,
      index: this.index,
      synchroniser: new Synchroniser(source, this.follower(knowledge, base)),
      report: ({ view, error }) => {
        const { added, changed, removed, failed } = view ?? {};
        const fields = { knowledge: base, added, changed, removed, failed };
        if (error) this.logger.error({ ...fields, err: error }, 'A knowledge base was not synchronised');
        else if (failed) this.logger.warn(fields, 'A knowledge base was synchronised, except for some files');
        else if (added || changed || removed) this.logger.info(fields, 'A knowledge base was synchronised');
      },
    });
  }

  private follower(knowledge: Knowledge, base: string): Follower {
    const { index } = this;
    const [settings, collection] = [knowledge.base(base), { base, tenant: '' }];
    const intake = new Intake(knowledge, index, this.worker);
    return {
      maxFileBytes: settings.max_file_bytes,
      recipe: hash('sha256', recipeOf(settings)).slice(0, 8),
      async *documents() {
        for (let after: string | undefined, more = true; more;) {
          const page = await index.documents(collection, { after, limit: documentsAtOnce });
          for (const document of page) {
            const failed = document.status === 'failed' || !!checkpointOf(document).report?.uncaptioned.length;
            yield { id: (after = document.id), hash: document.hash, failed };
          }
          more = page.length === documentsAtOnce;
        }
      },
      add: (files) =>
        intake.enqueue(
          collection,
          files.map(({ bytes, ...file }) => ({ ...file, content: { bytes, name: posix.basename(file.id) } })),
        ),
      delete: (ids) => index.delete(collection, { ids }),
    };
  }
}
