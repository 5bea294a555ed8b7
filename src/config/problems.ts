import { closestMatch } from 'leven';
import { ConfigurationError } from '../core/errors.js';

export type Path = readonly PropertyKey[];

/** Names a place in the configuration, such as `gateway.yaml:12: agents.orders.tools[1]`. */
export type Locator = (path: Path) => string;

/** Gathers mistakes, so that one start-up reports them all. No message may hold a value, which could be a secret. */
export class Problems {
  private readonly lines = new Set<string>();

  add(place: string, message: string): void {
    this.lines.add(`${place}: ${message}`);
  }

  /** Records the `ConfigurationError` that `work` throws, if it does. */
  attempt<Result>(place: string, work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof ConfigurationError)) throw error;
      this.add(place, error.message);
      return undefined;
    }
  }

  get count(): number {
    return this.lines.size;
  }

  toError(): ConfigurationError {
    const heading = `The configuration has ${this.count === 1 ? 'a problem' : `${this.count} problems`}:`;
    return new ConfigurationError([heading, ...this.lines].join('\n  '));
  }

  throwIfAny(): void {
    if (this.count) throw this.toError();
  }
}

/** A key is cut where it stops being a name: `{ api_key:secret }`, with its space missing, is all key. */
export function formatPath(path: Path): string {
  return path
    .map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key).replace(/[^\p{L}\d_.$-].*/su, '…')}`))
    .join('')
    .replace(/^\./, '');
}

/** The fix for a name that is not among the known ones. */
export function suggest(name: string, known: readonly string[]): string {
  const plain = (text: string): string => text.toLowerCase().replace(/[_-]/g, '');
  const nearest = closestMatch(plain(name), known.map(plain), { maxDistance: name.length > 4 ? 2 : 1 });
  const match = known.find((candidate) => plain(candidate) === nearest);
  if (match !== undefined) return `Did you mean "${match}"?`;
  return known.length ? `Choose from: ${known.join(', ')}` : 'None is defined';
}
