/** Derives a value once for each immutable object, and lets it go with the object. */
export function byIdentity<Key extends object, Value>(derive: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => {
    let value = values.get(key);
    if (value === undefined) values.set(key, (value = derive(key)));
    return value;
  };
}
