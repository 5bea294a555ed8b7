import { shardCount, shardOf } from '../store.js';

export const queueName = 'runs';
export const shards = Array.from({ length: shardCount }, (_, shard) => shard);

/** The names of all keys. A shard's number is the hash tag of its keys, so one script can change them together. */
export class Keys {
  readonly changes: string;
  /** BullMQ's prefix. */
  readonly jobs: string;
  /** The sets of shards that one script may span: all on a single server, only one on a cluster. */
  readonly groups: readonly (readonly number[])[];

  constructor(
    private readonly prefix: string,
    clustered: boolean,
  ) {
    this.changes = `${prefix}:changes`;
    this.jobs = `${prefix}:{jobs}`;
    this.groups = clustered ? shards.map((shard) => [shard]) : [shards];
  }

  session(key: string): string {
    return this.inShard(shardOf(key), `s:${key}`);
  }

  log(key: string): string {
    return this.inShard(shardOf(key), `l:${key}`);
  }

  claim(name: string): string {
    return this.inShard(shardOf(name), `c:${name}`);
  }

  counter(group: string, name: string): string {
    return this.inShard(shardOf(group), `n:${group}:${name}`);
  }

  index(shard: number, name: string): string {
    return this.inShard(shard, `i:${name}`);
  }

  due(shard: number): string {
    return this.inShard(shard, 'due');
  }

  payloads(shard: number): string {
    return this.inShard(shard, 'tasks');
  }

  /** Never written. */
  probe(shard: number): string {
    return this.inShard(shard, 'probe');
  }

  private inShard(shard: number, name: string): string {
    return `${this.prefix}:{${shard}}:${name}`;
  }
}
