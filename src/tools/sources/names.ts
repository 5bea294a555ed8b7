import leven from 'leven';
import { suggest } from '../../config/problems.js';
import { fingerprint } from '../backend.js';

export interface Claim {
  readonly source: string;
  readonly key: string;
  /** The name that it would like. */
  readonly wanted: string;
}

const maxSuggestions = 10;

/** Like `suggest`, where there may be hundreds of names. */
export function suggestAmong(name: string, known: readonly string[]): string {
  if (known.length <= maxSuggestions) return suggest(name, known);
  const distance = (one: string): number =>
    one.toLowerCase().includes(name.toLowerCase()) ? 0 : leven(name.toLowerCase(), one.toLowerCase());
  const ranked = known.map((one) => ({ one, distance: distance(one) })).sort((a, b) => a.distance - b.distance);
  const nearest = ranked.slice(0, maxSuggestions).map(({ one }) => one);
  return suggest(name, nearest).replace('Choose from', `The nearest of ${known.length} are`);
}

/** Text that looks suffixed is not taken as it is, so no source can claim a name that was made for another. */
function isPlain(name: string): boolean {
  return /^[\w-]{1,64}$/.test(name) && !/_[0-9a-f]{8}$/.test(name);
}

/** Depends on nothing but the tool, so it is the same on every replica whatever else the sources offer. */
function suffixed({ source, key, wanted }: Claim): string {
  const readable = wanted.replace(/[^\w-]+/g, '_').replace(/^_+|_+$/g, '') || source;
  return `${readable.slice(0, 55)}_${fingerprint(`${source}.${key}`).slice(0, 8)}`;
}

/** Names the tools of sources. A name that was given or contested once never goes to another tool. */
export class ToolNames {
  private readonly given = new Map<string, string>();
  private readonly taken = new Set<string>();

  reserve(names: readonly string[]): void {
    for (const name of names) this.taken.add(name);
  }

  /** Of claims that come together and want one name, none gets it. */
  assign(claims: readonly Claim[]): void {
    const fresh = claims.filter(({ source, key }) => this.of(source, key) === undefined);
    const demand = new Map<string, number>();
    for (const { wanted } of fresh) demand.set(wanted, (demand.get(wanted) ?? 0) + 1);
    for (const claim of fresh) {
      const { source, key, wanted } = claim;
      const free = isPlain(wanted) && demand.get(wanted) === 1 && !this.taken.has(wanted);
      const name = free ? wanted : suffixed(claim);
      if (this.taken.has(name)) continue;
      this.given.set(`${source}.${key}`, name);
      this.reserve(isPlain(wanted) ? [name, wanted] : [name]);
    }
  }

  of(source: string, key: string): string | undefined {
    return this.given.get(`${source}.${key}`);
  }
}
