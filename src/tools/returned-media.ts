import type { SessionMedia } from '../core/media.js';
import { ToolError } from '../core/tool.js';

/**
 * Attaches what a remote tool returned, and says for the model what became of it.
 * The tool has done its work, so media that is refused must not make it a failure.
 */
export async function attachReturned(
  media: SessionMedia | undefined,
  bytes: Buffer,
  mediaType?: string,
): Promise<string> {
  const outcome = await media?.attach(bytes, { mediaType }).then(
    ({ id }) => `with the id ${id}.`,
    (error: unknown) => (error instanceof ToolError ? `which cannot be shown. ${error.message}` : undefined),
  );
  return `(${mediaType ?? 'of no type'}), ${outcome ?? 'which cannot be shown.'}`;
}
