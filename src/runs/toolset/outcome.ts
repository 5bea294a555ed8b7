import type { AttachmentBlock, ToolStatus } from '../../core/messages.js';
import type { ResultEntry } from '../journal/entries.js';

export interface ToolResult extends Pick<ResultEntry, 'state' | 'provenance' | 'cites' | 'degraded'> {
  readonly status: ToolStatus;
  readonly text: string;
  readonly attachments?: readonly AttachmentBlock[];
}

/** Nothing, while the call waits for a person. */
export type Outcome = Promise<ToolResult | undefined> | ToolResult | undefined;
