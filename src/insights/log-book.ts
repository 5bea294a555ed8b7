import pLimit from 'p-limit';
import { stringifyJson } from '../core/json.js';
import type { Logger } from '../core/logger.js';
import { randomHex } from '../core/random.js';
import { describeError, type LoggedError } from '../observability/logger.js';
import type { Mask } from '../observability/masking.js';
import { keyOf } from '../runs/ids.js';
import type { RunReader } from '../runs/views/reader.js';
import { filterFields, logIndex, type LogLevel, logLevels } from '../runs/commits/run-index.js';
import { timeOf } from '../runs/views/run.js';
import { type IndexEntry, sessionKeyLength, type Store } from '../store/store.js';
import { masked, type Masked } from './masked.js';

export type LogLine = Masked<{
  readonly id: string;
  readonly at: string;
  readonly level: LogLevel;
  readonly message: string;
  readonly replica?: string;
  readonly trace_id?: string;
  readonly run_id?: string;
  readonly session_id?: string;
  readonly agent?: string;
  readonly fields: object;
}>;

interface Unsaved {
  readonly tenant?: string;
  readonly line: LogLine;
}

/** Of each level, so that a flood of refused requests crowds out no error. */
export const maxUnsavedLines = 1000;
export const recentLines = { keepMs: 24 * 3_600_000, capacity: 6400 };
export const maxFieldsLength = 3000;
export const maxRunLogBytes = 64 * 1024;
const maxTextLength = 500;
const runsAtOnce = 32;

export const runLogName = (runId: string): string => `log:${runId.slice(-12)}`;

const cut = (text: string, length = maxTextLength): string => text.slice(0, length).toWellFormed();
const textIn = (value: unknown): string | undefined => (typeof value === 'string' ? cut(value) : undefined);

/** The causes come before the stack, which is what a long line loses. */
function errorText(error: LoggedError): string {
  const chain = ({ type, message = '', cause, errors = [] }: LoggedError): string =>
    [`${type}: ${message}`, ...[cause ?? [], errors].flat().map(chain)].join('\nCaused by ');
  return [chain(error), ...(error.stack?.match(/^ +at .*/gm) ?? [])].join('\n');
}

/** Keeps a copy of what is logged, and stores it in batches. It never logs, so it cannot feed itself. */
export class LogBook {
  private readonly unsaved: Record<LogLevel, Unsaved[]> = { info: [], warn: [], error: [] };
  private dropped = 0;
  private sequence = 0;

  constructor(
    private readonly replica: string,
    private readonly mask: Mask,
  ) {}

  /** Debug lines can quote an upstream's reply, so they are not kept. */
  around(logger: Logger): Logger {
    const at =
      (level: LogLevel): Logger['info'] =>
      (fields, message) => {
        logger[level](fields, message);
        // The line of nearly every turn. It is rebuilt from its run when someone asks.
        if (level === 'info' && message === 'run finished' && fields.status === 'completed') return;
        if (this.unsaved[level].length < maxUnsavedLines) this.keep(level, fields, message);
        else this.dropped++;
      };
    return { debug: logger.debug, info: at('info'), warn: at('warn'), error: at('error') };
  }

  /** One call at a time. What a failure leaves is saved by the next. */
  async save(store: Store, reader: RunReader): Promise<void> {
    if (this.dropped > 0 && this.unsaved.warn.length <= maxUnsavedLines) {
      this.keep('warn', { count: this.dropped }, 'Log lines came too fast to be kept. The output has them all');
      this.dropped = 0;
    }
    for (const level of logLevels) {
      const batch = [...this.unsaved[level]];
      const indexes = new Map<string, Omit<IndexEntry, 'index'>[]>();
      for (const { tenant, line } of await this.saveWithRuns(store, reader, batch)) {
        const index = logIndex(level, tenant);
        const member = `${line.id}${filterFields({ agent: line.agent, traceId: line.trace_id }).join('')}|${stringifyJson(line)}`;
        if (!indexes.has(index)) indexes.set(index, []);
        indexes.get(index)?.push({ member, score: Date.parse(line.at) });
      }
      for (const [index, entries] of indexes) await store.addToIndex(index, entries, recentLines);
      this.unsaved[level].splice(0, batch.length);
    }
  }

  private keep(level: LogLevel, given: Record<string, unknown>, message: string): void {
    const { tenant, trace_id: traceId, run_id: runId, session_id: sessionId, agent, err, ...rest } = given;
    const key = typeof runId === 'string' ? keyOf(runId) : randomHex(sessionKeyLength);
    try {
      const line = masked(this.mask, {
        id: key + (this.sequence++ % 2 ** 32).toString(16).padStart(8, '0') + randomHex(8),
        at: timeOf(Date.now()),
        level,
        message,
        replica: this.replica,
        trace_id: textIn(traceId),
        run_id: textIn(runId),
        session_id: textIn(sessionId),
        agent: textIn(agent),
        fields: { ...rest, err: err === undefined ? err : errorText(describeError(err)) },
      });
      const json = stringifyJson(line.fields);
      const fields = json.length > maxFieldsLength ? { cut: cut(json, maxFieldsLength) } : line.fields;
      this.unsaved[level].push({ tenant: textIn(tenant), line: { ...line, message: cut(line.message), fields } });
    } catch {
      this.dropped++;
    }
  }

  /** Stores a run's lines with its session, which also tells whose they are. Those of a deleted one are left out. */
  private async saveWithRuns(store: Store, reader: RunReader, batch: readonly Unsaved[]): Promise<Unsaved[]> {
    const byRun = new Map<string | undefined, Unsaved[]>();
    for (const one of batch) byRun.set(one.line.run_id, [...(byRun.get(one.line.run_id) ?? []), one]);
    const saveRun = async ([runId, own]: [string | undefined, Unsaved[]]): Promise<Unsaved[]> => {
      if (runId === undefined) return own;
      const found = await reader.find(runId);
      if (!found) return [];
      const { record, run } = found;
      const lines = own.map(({ line }) => ({ ...line, session_id: this.mask(record.id), agent: run.agent }));
      for (const line of lines)
        await store.extendDocument(keyOf(runId), runLogName(runId), `${stringifyJson(line)}\n`, maxRunLogBytes);
      return lines.map((line) => ({ tenant: record.tenant, line }));
    };
    return (await pLimit(runsAtOnce).map(byRun, saveRun)).flat();
  }
}
