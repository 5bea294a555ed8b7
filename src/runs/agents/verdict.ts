import type { Tier } from '../../core/agent.js';
import { parseJson } from '../../core/json.js';
import type { Reply } from '../../core/loop.js';
import { callsOf, type Message, textOf } from '../../core/messages.js';
import type { AgentOutput } from '../../core/turn.js';
import type { OutputFormat } from '../../output/output-format.js';

/** A reply as it would be stored, and why it should not be. */
interface Verdict {
  readonly reply: Reply;
  readonly problem?: string;
  /** Asking the same model again could mend it. */
  readonly correctable?: boolean;
}

export function outputOf({ message, structured }: Reply): AgentOutput {
  const content = textOf(message);
  return {
    content,
    structured: structured ? (parseJson(content) as AgentOutput['structured']) : undefined,
    metadata: message.metadata,
  };
}

/** `next` is the tier that would take over. */
export function judge(reply: Reply, format?: OutputFormat, next?: Tier): Verdict {
  if ((!format && !next) || reply.finish === 'filter') return { reply };
  const calls = callsOf(reply.message);
  if (calls.length > 0) return { reply, problem: calls.find(({ defect }) => defect)?.defect };
  if (reply.finish === 'length') return { reply, problem: 'It was cut off.' };
  const checked = format?.check(textOf(reply.message));
  if (checked?.problem) return { reply, problem: checked.problem, correctable: true };
  const accepted = checked ? { ...reply, message: withText(reply.message, checked.json), structured: true } : reply;
  return {
    reply: accepted,
    problem: next?.when?.(outputOf(accepted)) ? 'It met the condition to escalate.' : undefined,
  };
}

function withText(message: Message, text: string): Message {
  return { ...message, blocks: [...message.blocks.filter(({ type }) => type !== 'text'), { type: 'text', text }] };
}
