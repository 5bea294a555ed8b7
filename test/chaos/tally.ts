/** What happened, and which promises were broken. */
export class Tally {
  readonly counts: Record<string, number> = {};
  readonly violations: { kind: string; detail: string }[] = [];

  count(name: string, amount = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + amount;
  }

  violation(kind: string, detail: string) {
    this.violations.push({ kind, detail });
  }
}
