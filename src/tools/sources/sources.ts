import { isDeepStrictEqual } from 'node:util';
import type { Logger } from '../../core/logger.js';
import type { Tool } from '../../core/tool.js';
import { type Chore, outageLog } from '../../resilience/routine.js';
import { ToolNames } from './names.js';
import type { CallerCheck, Source, SourceReport } from './source.js';
import type { Stock } from './stock.js';

/** What one name in an agent's `tools` stands for. */
export interface Selection {
  /** As they are now. */
  tools(): readonly Tool[];
  /** Whether tools are missing because their source has never answered. */
  lacking(): boolean;
  readonly callerChecks: readonly CallerCheck[];
}

interface Match {
  readonly source: Source;
  readonly key: string;
}

const outage = {
  failing: 'A tool source is unavailable, and is tried again',
  recovered: 'A tool source is available again',
};

/** All sources, and the one set of names that their tools share. */
export class Sources {
  /** Goes up whenever the tools of a source change. */
  version = 0;
  private readonly all: Source[] = [];
  private readonly names = new ToolNames();
  private readonly selected = new Set<Source>();
  private readonly published = new Map<Source, Stock>();
  private readonly outageLogs = new Map<Source, Chore['afterRound']>();
  /** Names that agents list and that may belong to a source that has not answered yet. */
  private readonly awaited = new Map<string, readonly Source[]>();
  private started = false;

  constructor(private readonly logger: Logger) {}

  add(source: Source): void {
    this.all.push(source);
    this.outageLogs.set(source, outageLog(this.logger, { source: source.name }, outage));
  }

  get toolNames(): string[] {
    return this.all.flatMap((source) => this.keysOf(source).flatMap((key) => this.names.of(source.name, key) ?? []));
  }

  /** An unchanged source starts with what it listed before a reload, so it keeps its tools if it is slow or down. */
  async inherit(earlier: Sources): Promise<void> {
    for (const source of this.all.filter(({ parts }) => !parts.provider.local)) {
      const { listing, parts } = earlier.all.find(({ name }) => name === source.name) ?? {};
      if (listing && isDeepStrictEqual(parts?.entry, source.parts.entry)) await source.restock(listing);
    }
  }

  /** Loads all sources side by side. What is wrong with those that answer in time goes to their places. */
  async start(taken: readonly string[], offline: boolean): Promise<void> {
    this.names.reserve(taken);
    this.names.assign(this.all.flatMap((source) => source.configuredKeys.map((key) => source.claim(key))));
    const wanted = this.all.filter(({ parts }) => parts.provider.local || !offline);
    await Promise.all(wanted.map((source) => source.start(() => this.started && this.update([source]))));
    this.started = true;
    this.update(this.all.filter((source) => this.checkAtStartUp(source) && wanted.includes(source)));
  }

  /** A source's name, `source.operation`, or the name of one tool. A `trial` leaves no trace. */
  select(entry: string, report: (message: string) => void, trial = false): Selection[] | undefined {
    const whole = this.all.find(({ name }) => name === entry);
    if (whole) {
      if (!trial) this.selected.add(whole);
      const lacking = (): boolean => whole.listing === undefined;
      return [{ tools: () => [...whole.tools.values()], lacking, callerChecks: whole.callerChecks() }];
    }
    const owner = this.all.find(({ name }) => entry.startsWith(`${name}.`));
    const matches = this.find(entry, owner ? [owner] : this.all);
    if (matches.length > 1) {
      const choices = matches.map(({ source, key }) => `${source.name}.${key}`);
      report(`More than one source has "${entry}". Write one of: ${choices.join(', ')}`);
    }
    const silent = (owner ? [owner] : this.all).filter((one) => !one.parts.entry.operations && !one.listing);
    const sources = matches.length ? matches.map(({ source }) => source) : silent;
    if (!sources.length) return undefined;
    if (trial) return [];
    if (!matches.length) this.awaited.set(entry, sources);
    for (const source of sources) this.selected.add(source);
    const tools = (): Tool[] => {
      const [match, rival] = this.find(entry, sources);
      const tool = rival ? undefined : match?.source.tools.get(match.key);
      return tool ? [tool] : [];
    };
    const lacking = (): boolean => sources.some(({ listing }) => listing === undefined) && tools().length === 0;
    return [
      { tools, lacking, callerChecks: sources.flatMap((source) => source.callerChecks(matches[0]?.key ?? entry)) },
    ];
  }

  get tools(): Tool[] {
    return this.all.flatMap((source) => [...source.tools.values()]);
  }

  isSelected(name: string): boolean {
    return [...this.selected].some((source) => source.name === name);
  }

  async reports(): Promise<SourceReport[]> {
    await Promise.all(this.all.map(({ loads }) => loads.round));
    return this.all.map((source) => source.report());
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map((source) => source.close()));
  }

  private keysOf(source: Source): string[] {
    const skipped = source.stock.unusable.map(({ operation }) => operation);
    return [...new Set([...source.configuredKeys, ...source.tools.keys(), ...skipped])];
  }

  private find(entry: string, sources: readonly Source[]): Match[] {
    return sources.flatMap((source) =>
      this.keysOf(source)
        .filter((key) => [key, `${source.name}.${key}`, this.names.of(source.name, key)].includes(entry))
        .map((key) => ({ source, key })),
    );
  }

  /** Whether start-up can go on with this source. */
  private checkAtStartUp(source: Source): boolean {
    const { kind, entry, place, provider } = source.parts;
    const mistakes = [...source.stock.mistakes];
    for (const [key, { name }] of Object.entries(entry.overrides ?? {})) {
      if (!name || this.names.of(source.name, key) === name) continue;
      const message = 'Another tool has this name, or it ends in "_" and 8 hexadecimal digits. Choose another';
      mistakes.push({ path: ['overrides', key, 'name'], message });
    }
    if (provider.local && source.loads.reason) mistakes.push({ path: [kind], message: source.loads.reason });
    for (const { operation, reason } of provider.local ? source.stock.unusable : []) {
      const index = entry.operations?.indexOf(operation);
      if (index !== undefined) mistakes.push({ path: ['operations', index], message: reason });
    }
    for (const { path, message } of mistakes) place.at(...path).report(message);
    return !mistakes.length;
  }

  private update(sources: readonly Source[]): void {
    const changed = sources.filter((source) => source.listing && this.published.get(source) !== source.stock);
    this.names.assign(changed.flatMap((source) => [...source.stock.tools.keys()].map((key) => source.claim(key))));
    for (const source of changed) {
      source.publish(this.names);
      this.published.set(source, source.stock);
      this.version++;
      this.logStock(source);
    }
    for (const source of sources) {
      this.outageLogs.get(source)?.(source.loads.reason ?? (source.listing ? undefined : 'It has not answered yet'));
    }
    for (const [tool, owners] of this.awaited) {
      if (owners.some(({ listing }) => !listing)) continue;
      this.awaited.delete(tool);
      if (this.find(tool, owners).length === 1) continue;
      this.logger.error({ tool }, 'An agent lists a tool that no source has, or that more than one has');
    }
  }

  private logStock(source: Source): void {
    const { name, tools, mistakes } = source.report();
    const { unusable, withheld } = source.stock;
    this.logger.info({ source: name, tools: tools.length, withheld: withheld.length }, 'Loaded a tool source');
    if (unusable.length) this.logger.warn({ source: name, skipped: unusable }, 'Skipped tools that cannot be used');
    if (mistakes.length) this.logger.error({ source: name, mistakes }, 'The configuration does not fit a tool source');
  }
}
