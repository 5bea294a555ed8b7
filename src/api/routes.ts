import {
  applyDecorators,
  Controller,
  HttpCode,
  Res,
  type Type,
  UseFilters,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { ApiBearerAuth, ApiBody, ApiHeader, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { replyOf } from '../runs/asking/run-error.js';
import type { RunState } from '../runs/session/session.js';
import type { RunView } from '../runs/views/run.js';
import { envelopes } from './dto/envelopes.js';
import { AccessGuard } from './http/access.guard.js';
import { EnvelopeInterceptor } from './http/envelope.js';
import { ErrorFilter } from './http/error.filter.js';
import type { Exchange } from './http/exchange.js';

/** Bound to each controller and not globally, so that a host application's own routes are left alone. */
export function OpenController(tag: string): ClassDecorator {
  return applyDecorators(Controller(), ApiTags(tag), UseInterceptors(EnvelopeInterceptor), UseFilters(ErrorFilter));
}

export function GuardedController(tag: string): ClassDecorator {
  const user = ApiHeader({
    name: 'X-User-Id',
    required: false,
    description: 'The user on whose behalf a trusted backend calls.',
  });
  return applyDecorators(OpenController(tag), UseGuards(AccessGuard), ApiBearerAuth(), user);
}

/** Nest leaves the reply alone when a handler takes it as a parameter. This adds one, after the handler's own. */
export const SendsItsOwnReply: MethodDecorator = (target, name, { value }) =>
  Res()(target, name, (value as () => void).length);

/** Without an example, Swagger UI's "Try it out" sends every field, each with a made-up value. */
export function Takes(type: Type, example: object): MethodDecorator {
  return ApiBody({ type, examples: { example: { value: example } } });
}

function Documented(summary: string): MethodDecorator {
  const description = 'An error. `data` holds the run, if there is one.';
  return applyDecorators(
    HttpCode(200),
    SendsItsOwnReply,
    ApiOperation({ summary }),
    ApiResponse({ status: 'default', type: envelopes.run, description }),
  );
}

export function Replies(summary: string, type: Type): MethodDecorator {
  return applyDecorators(Documented(summary), ApiResponse({ status: 200, type, description: 'OK' }));
}

export function RepliesWithRun(summary: string): MethodDecorator {
  const description = 'The run is queued, is running, or waits for a person.';
  return applyDecorators(
    Replies(summary, envelopes.run),
    ApiResponse({ status: 202, type: envelopes.run, description }),
  );
}

export function Streams(summary: string): MethodDecorator {
  const description =
    'Server-sent events: run.started, text.delta, thinking.delta, text.reset, tool.started, tool.finished, ' +
    'and one closing run.finished, which holds the envelope.';
  const content = { 'text/event-stream': { schema: { type: 'string' } } };
  return applyDecorators(Documented(summary), ApiResponse({ status: 200, description, content }));
}

/** The run's status decides the reply's. */
export function runReply({ reply }: Exchange, state: RunState): RunView {
  const view = replyOf(state);
  if (view.status !== 'completed') reply.status(202);
  return view;
}

export function waitOf(seconds: number | undefined): { waitMs?: number } {
  return { waitMs: seconds === undefined ? undefined : seconds * 1000 };
}
