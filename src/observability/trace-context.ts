import { randomHex } from '../core/random.js';
import type { TraceContext } from '../core/tracing.js';

// Version ff is forbidden, ids of all zeros are invalid, and only versions after 00 may have further fields.
const traceparentPattern = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-.*)?$/;
const memberPattern = /^[a-z\d][a-z\d_*/@-]{0,255}=[\x20-\x2b\x2d-\x3c\x3e-\x7e]{1,256}$/;
const maxMembers = 32;
const maxStateLength = 512;

/** The caller's place in a trace by the W3C rules, or a new sampled trace when it sent none that is valid. */
export function readTraceContext(traceparent: string | undefined, tracestate: string | undefined): TraceContext {
  const [, version, traceId, spanId, flags, more] = (traceparent && traceparentPattern.exec(traceparent.trim())) ?? [];
  if (!traceId || !flags || (more && version === '00')) return { traceId: randomHex(32), sampled: true };
  const sampled = (parseInt(flags, 16) & 1) === 1;
  return { traceId, spanId, sampled, state: tracestate ? readState(tracestate) : undefined };
}

/** The state is sent on to tools, so a malformed one is discarded and a long one loses whole members from its end. */
function readState(header: string): string | undefined {
  const members = header
    .split(',')
    .map((member) => member.trim())
    .filter(Boolean);
  if (members.length > maxMembers || !members.every((member) => memberPattern.test(member))) return undefined;
  while (members.join(',').length > maxStateLength) members.pop();
  return members.join(',') || undefined;
}
