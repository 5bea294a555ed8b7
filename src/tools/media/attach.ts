import type { MediaKind } from '../../core/media.js';
import type { ToolContext } from '../../core/tool.js';
import { inspect } from '../../media/processing/index.js';

/** Adds what a service made to the call's result, unless it is something else, such as an error page. */
export async function attachAs(kind: MediaKind, bytes: Buffer, { media }: ToolContext): Promise<{ id: string }> {
  const { mediaType } = await inspect(bytes, { kind });
  const { id } = await media.attach(bytes, { mediaType });
  return { id };
}
