import type { Delta } from '../core/events.js';
import type { Answer, Call, Generate } from './call.js';

/** Takes back the deltas of an attempt that fails, so that whatever answers next starts from nothing. */
export function withTextReset(next: Generate): Generate {
  async function listen(call: Call, emit: (delta: Delta) => void): Promise<Answer> {
    const deltas = { sent: false };
    const forward = (delta: Delta): void => {
      deltas.sent = true;
      emit(delta);
    };
    try {
      return await next({ ...call, emit: forward });
    } catch (error) {
      if (deltas.sent && !call.signal.aborted) emit({ type: 'text.reset' });
      throw error;
    }
  }
  return (call) => (call.emit ? listen(call, call.emit) : next(call));
}
