import { EventSourceParserStream } from 'eventsource-parser/stream';
import { ApiError, type Schemas } from '../../api/client';
import { parseJson } from '../../api/json';

export interface RunEvent {
  type: string;
  /** It had an id, so nothing up to it is ever taken back. */
  stored: boolean;
  data: Partial<Record<'run_id' | 'agent' | 'stage' | 'text' | 'step' | 'name' | 'status', string>>;
}

export interface Item {
  kind: 'text' | 'thinking' | 'tool' | 'stage';
  stage?: string;
  agent?: string;
  step?: string;
  /** Of a tool, its name. */
  text: string;
  status?: string;
}

export interface Activity {
  items: readonly Item[];
  /** The items as they were at the last stored step. */
  stored: readonly Item[];
}

/** Resolves to the run with which the stream closes. */
export async function readEvents(response: Response, onEvent: (event: RunEvent) => void): Promise<Schemas['Run']> {
  const reader = response.body
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  for (;;) {
    const message = (await reader?.read().catch(() => undefined))?.value;
    if (!message) throw new ApiError('The connection was lost. The run goes on.', 0);
    const { event: type = '', id, data } = message;
    if (type !== 'run.finished') {
      onEvent({ type, stored: id !== undefined, data: parseJson(data) as RunEvent['data'] });
      continue;
    }
    const envelope = parseJson(data) as Schemas['RunEnvelope'];
    if (envelope.data) return envelope.data;
    throw new ApiError(envelope.message, Math.floor(envelope.code / 100), envelope);
  }
}

function itemsAfter({ items, stored }: Activity, { type, data }: RunEvent): readonly Item[] {
  const { stage, agent, step, name = '', text = '', status = 'running' } = data;
  const [kind] = type.split('.');
  if (type === 'text.reset') return stored;
  if (kind === 'text' || kind === 'thinking') {
    const last = items.at(-1);
    const goesOn = last?.kind === kind && last.stage === stage && last !== stored.at(-1);
    return goesOn ? items.with(-1, { ...last, text: last.text + text }) : [...items, { kind, stage, agent, text }];
  }
  if (kind !== 'tool' && kind !== 'stage') return items;
  const item: Item = { kind, stage, agent, step, text: name, status };
  const index = items.findIndex((other) => other.kind === kind && other.stage === stage && other.step === step);
  return index < 0 ? [...items, item] : items.with(index, item);
}

export function activityAfter(activity: Activity, event: RunEvent): Activity {
  const items = itemsAfter(activity, event);
  return { items, stored: event.stored ? items : activity.stored };
}
