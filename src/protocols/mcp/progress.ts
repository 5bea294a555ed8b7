import type { ProgressToken } from '@modelcontextprotocol/server';
import { EventWriter } from '../../api/http/event-writer.js';
import type { Exchange } from '../../api/http/exchange.js';
import type { Listener, Origin, RunEvent } from '../../core/events.js';

/** While a model writes, often enough for a client that resets its time-out on progress. */
const writingEveryMs = 1000;

const frame = (json: string): string => `event: message\ndata: ${json}\n\n`;

function describe(event: RunEvent, { agent }: Origin): string | undefined {
  switch (event.type) {
    case 'run.started':
    case 'stage.started':
      return `${agent} started`;
    case 'stage.finished':
      return `${agent}: ${event.status}`;
    case 'tool.started':
      return `${agent} calls ${event.name}`;
    case 'tool.finished':
      return `${event.name}: ${event.status}`;
    default:
      return undefined;
  }
}

/** A call's reply as an event stream: a notification for each step of the run, and then the response. */
export class ProgressStream {
  private readonly writer: EventWriter;
  private frames = '';
  private progress = 0;
  private toldAt = 0;

  constructor(
    exchange: Exchange,
    private readonly progressToken: ProgressToken,
  ) {
    this.writer = new EventWriter(exchange, () => {
      const { frames } = this;
      this.frames = '';
      return frames;
    });
  }

  readonly listener: Listener = (event, origin) => {
    const now = Date.now();
    const message = describe(event, origin) ?? (now - this.toldAt < writingEveryMs ? '' : `${origin.agent} is writing`);
    if (!message) return;
    this.toldAt = now;
    const params = { progressToken: this.progressToken, progress: ++this.progress, message };
    this.frames += frame(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress', params }));
    this.writer.schedule();
  };

  end(response: string): void {
    this.writer.end(frame(response));
  }
}
