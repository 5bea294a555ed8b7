import type { LoggerService } from '@nestjs/common';
import type { Logger } from '../core/logger.js';

const startUpChatter = new Set([
  'NestFactory',
  'InstanceLoader',
  'RoutesResolver',
  'RouterExplorer',
  'NestApplication',
]);
const isStack = (value: unknown): value is string => typeof value === 'string' && /\n\s+at /.test(value);

/** Sends Nest's own lines through the gateway's logger. Nest passes a message, then maybe a stack, then a context. */
export function nestLogger(logger: Logger): LoggerService {
  const at =
    (level: keyof Logger) =>
    (message: unknown, ...rest: unknown[]): void => {
      const context = rest.findLast((value): value is string => typeof value === 'string' && !isStack(value));
      const stack = rest.find(isStack);
      const isText = typeof message === 'string';
      const err = isText ? (rest.find((value) => value instanceof Error) ?? (stack && { message, stack })) : message;
      const text = isText ? message : message instanceof Error ? message.message : 'Nest reported a value';
      logger[level === 'info' && startUpChatter.has(context ?? '') ? 'debug' : level]({ context, err }, text);
    };
  return {
    log: at('info'),
    warn: at('warn'),
    error: at('error'),
    fatal: at('error'),
    debug: at('debug'),
    verbose: at('debug'),
  };
}
