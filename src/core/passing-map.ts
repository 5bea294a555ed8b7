/**
 * A long-lived map of values that come and go with each request. Under such churn V8's `Map` keeps leaving outgrown
 * tables in the old generation, and all that they point to lives until a full collection. Here they point to emptied
 * slots, so a request's objects die young.
 */
export class PassingMap<Key extends string | number, Value> {
  private readonly slots = new Map<Key, { value?: Value }>();

  get size(): number {
    return this.slots.size;
  }

  get(key: Key): Value | undefined {
    return this.slots.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    const slot = this.slots.get(key);
    if (slot) slot.value = value;
    else this.slots.set(key, { value });
  }

  delete(key: Key): void {
    const slot = this.slots.get(key);
    if (slot) slot.value = undefined;
    this.slots.delete(key);
  }

  *values(): IterableIterator<Value> {
    for (const { value } of this.slots.values()) yield value as Value;
  }
}
