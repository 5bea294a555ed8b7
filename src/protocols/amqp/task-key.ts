import { hash } from 'node:crypto';
import type { Message } from 'amqplib';
import { GatewayError } from '../../core/errors.js';
import { digest } from '../../runs/ids.js';
import type { Host } from './host.js';
import { headerOf, propertyOf, userOf } from './task.js';

const afterRedelivery = 'redelivered-';

/** The idempotency key that the sender chose, if it did. */
export function givenKey(message: Message): string | undefined {
  const id = message.properties.messageId as string | undefined;
  if (!id?.includes('\uFFFD')) return id === '' ? undefined : id;
  // Different ids would have been read as the same text.
  throw new GatewayError('invalid_request', 'message_id must be text in UTF-8.');
}

/**
 * A key for a message without an id. Its content cannot be the key, since a user may say "yes" twice. So a first
 * delivery gets a key of its own and leaves it in the store under the content, where a redelivery finds it.
 * Where look-alikes make that ambiguous, the message is refused. `fresh` is random, and the same on each try.
 */
export async function derivedKey(
  message: Message,
  fresh: string,
  { store, keyTtlMs, settings }: Host,
): Promise<string> {
  const { redelivered } = message.fields;
  const likeness = digest(
    [
      settings.task_queue,
      hash('sha256', message.content),
      String(message.properties.timestamp),
      propertyOf(message, 'correlationId'),
      propertyOf(message, 'replyTo'),
      headerOf(message, 'authorization'),
      userOf(message),
      headerOf(message, 'traceparent'),
    ],
    32,
  );
  const own = redelivered ? afterRedelivery + fresh : fresh;
  const earlier = (await store.claim(likeness, own, keyTtlMs)) ?? own;
  if (earlier === own) return own;

  const [lookalikes] = await store.count(likeness, [{ name: 'lookalikes', add: redelivered ? 0 : 1, ttlMs: keyTtlMs }]);
  if (redelivered && lookalikes?.total === 0) return earlier;
  // A replica that was frozen sees a first delivery after another has had its redelivery.
  if (!redelivered && !earlier.startsWith(afterRedelivery)) return own;
  throw new GatewayError(
    'invalid_request',
    'This message has no message_id, and after a redelivery it cannot be told from an identical one. ' +
      'It may have run already, so it is not run now. Give every message an id of its own.',
  );
}
