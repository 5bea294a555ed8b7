import type { MediaSettings } from '../config/media-schema.js';
import type { ToolSettings } from '../config/tool-schema.js';
import type { Arguments, Effect, ToolContext } from '../core/tool.js';
import type { HttpClient } from './http/http-client.js';
import type { Transcriber } from './media/transcriber.js';

export interface BuiltinParts {
  readonly entry: ToolSettings;
  readonly media: MediaSettings;
  readonly client: HttpClient;
}

/** A tool that comes with the gateway. Its entry may replace the description, the effect and the time-out. */
export interface Builtin extends Partial<Transcriber> {
  readonly description: string;
  readonly effect: Effect;
  readonly timeoutMs: number;
  readonly properties: Record<string, unknown>;
  readonly required: readonly string[];
  /** The service that it calls, if any, without secrets. */
  readonly target?: string;
  run(args: Arguments, context: ToolContext): Promise<unknown>;
  close?(): Promise<void>;
}
