import { hash } from 'node:crypto';

/** The same names give the same numbers, so what one part draws does not depend on the timing of another. */
export class Random {
  private drawn = 0;
  private readonly name: string;

  constructor(...names: (string | number)[]) {
    this.name = names.join(' ');
  }

  /** Both ends included. */
  between(low: number, high: number) {
    return low + (hash('sha1', `${this.name} ${this.drawn++}`, 'buffer').readUInt32BE() % (high - low + 1));
  }

  percent(chance: number) {
    return this.between(1, 100) <= chance;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }
}
