import type { Delta } from '../core/events.js';
import type { Model } from '../core/model.js';
import type { Generate } from './call.js';

/** Holds a user's own model to the port's terms: it ends when the signal aborts, and a listener gets its text. */
export function adaptCustomModel(model: Model): Generate {
  return async (call) => {
    const { signal, emit } = call;
    signal.throwIfAborted();
    const state = { ended: false, emitted: false };
    const forward = (delta: Delta): void => {
      state.emitted = true;
      if (!state.ended) emit?.(delta);
    };
    let stop = (): void => undefined;
    const stopped = new Promise<never>((_, reject) => (stop = () => reject(signal.reason as Error)));
    signal.addEventListener('abort', stop);
    try {
      const reply = await Promise.race([stopped, model.generate({ ...call, emit: emit && forward })]);
      for (const block of state.emitted ? [] : reply.blocks) {
        if (block.type === 'text' || block.type === 'thinking')
          emit?.({ type: `${block.type}.delta`, text: block.text });
      }
      return { ...reply, model: model.name };
    } finally {
      state.ended = true;
      signal.removeEventListener('abort', stop);
    }
  };
}
