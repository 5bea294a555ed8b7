import type { KnowledgeLocation } from '../config/knowledge-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Engine, EngineParts } from './engine.js';
import type { OpenService } from './knowledge.js';

/** Loads and opens the engine when it is first needed, which for a gateway without knowledge is never. */
export class KnowledgeHost {
  private opening?: Promise<Engine>;
  private closed = false;

  constructor(
    private readonly location: KnowledgeLocation,
    private readonly parts: () => EngineParts,
  ) {}

  readonly open: OpenService = async (knowledge) => {
    if (this.closed) throw new GatewayError('shutting_down', 'This replica is shutting down.', { retryAfterMs: 1000 });
    this.opening ??= import('./engine.js')
      .then(({ openEngine }) => openEngine(this.location, this.parts()))
      .catch((error: unknown) => {
        this.opening = undefined;
        throw error;
      });
    return (await this.opening).serve(knowledge);
  };

  async reloaded(): Promise<void> {
    await (await this.engine())?.reloaded?.();
  }

  /** Hands jobs over. Runs can still search. */
  async drain(): Promise<void> {
    await (await this.engine())?.drain?.();
  }

  async close(): Promise<void> {
    this.closed = true;
    await (await this.engine())?.close();
  }

  private async engine(): Promise<Engine | undefined> {
    return this.opening?.catch(() => undefined);
  }
}
