import type { Locator, Problems } from '../config/problems.js';

/** A place in the configuration, where mistakes are reported. */
export class Place {
  constructor(
    private readonly problems: Problems,
    private readonly locate: Locator,
    private readonly path: readonly PropertyKey[],
  ) {}

  at(...keys: PropertyKey[]): Place {
    return new Place(this.problems, this.locate, [...this.path, ...keys]);
  }

  report(message: string): void {
    this.problems.add(this.locate(this.path), message);
  }

  /** Reports the `ConfigurationError` that `work` throws, if it does. */
  attempt<Result>(work: () => Result): Result | undefined {
    return this.problems.attempt(this.locate(this.path), work);
  }
}
