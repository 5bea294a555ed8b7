import type { Listener } from '../../core/events.js';
import { type Message, resultOf, textOf } from '../../core/messages.js';
import type { RunState } from '../session/session.js';
import { stageOf } from './entries.js';

/** Tells a listener of the stored entry at `index`, as a whole step. */
export function tell(listener: Listener, { run, entries }: RunState, index: number): void {
  const entry = entries[index];
  const id = index + 1;
  const agentOf = (stage: string | undefined): string => {
    const input = stage && entries.findLast((other) => other.kind === 'input' && other.step === stage);
    return input && input.kind === 'input' ? input.message.receiver : run.agent;
  };
  const say = (message: Message, stage?: string): void => {
    const [agent, thinking, text] = [message.sender, textOf(message, 'thinking'), textOf(message)];
    if (thinking) listener({ type: 'thinking.delta', text: thinking }, { agent, stage });
    if (text) listener({ type: 'text.delta', text }, { agent, stage, id });
  };

  switch (entry?.kind) {
    case 'reply':
      return say(entry.message, stageOf(entry.step));
    case 'fallback':
      // It is no part of the answer of a run that was continued after it.
      if (run.degraded && id === entries.length) say(entry.message);
      return;
    case 'start': {
      const stage = stageOf(entry.step);
      return listener(
        { type: 'tool.started', step: entry.step, name: entry.tool },
        { agent: agentOf(stage), stage, id },
      );
    }
    case 'result': {
      const { step, message } = entry;
      const event = {
        type: 'tool.finished',
        step,
        name: message.sender,
        status: resultOf(message)?.status ?? 'unknown',
      } as const;
      return listener(event, { agent: message.receiver, stage: stageOf(step), id });
    }
    case 'input':
      return listener({ type: 'stage.started' }, { agent: entry.message.receiver, stage: entry.step, id });
    case 'failure':
      if (!entries.some((other) => other.kind === 'input' && other.step === entry.step)) return;
      return listener(
        { type: 'stage.finished', status: 'failed' },
        { agent: agentOf(entry.step), stage: entry.step, id },
      );
    case 'output': {
      const status = entry.skipped ? 'skipped' : 'completed';
      if (entry.step)
        return listener({ type: 'stage.finished', status }, { agent: entry.message.sender, stage: entry.step, id });
      // A workflow's answer is mostly its last stage's, which the listener has just been told.
      const said = entries.findLast((other) => other.kind === 'reply');
      if (!said || textOf(said.message) !== textOf(entry.message)) say(entry.message);
    }
  }
}
