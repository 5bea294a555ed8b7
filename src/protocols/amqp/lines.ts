/** Work of the same name is done one piece after the other, in the order in which it joined. */
export class Lines {
  private readonly last = new Map<string, Promise<unknown>>();

  join<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const turn = this.last.get(name)?.then(work, work) ?? work();
    const leave = (): boolean => this.last.get(name) === turn && this.last.delete(name);
    this.last.set(name, turn);
    turn.then(leave, leave);
    return turn;
  }
}
