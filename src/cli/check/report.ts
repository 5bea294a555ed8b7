import type { Logger } from '../../core/logger.js';
import { oneLine } from '../printable.js';

export interface Finding {
  readonly verdict: 'ok' | 'warn' | 'FAIL';
  readonly subject: string;
  readonly detail: string;
}

const ignore = (): void => undefined;

export const silent: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

export function print({ verdict, subject, detail }: Finding): void {
  console.log(`${verdict.padEnd(4)}  ${oneLine(`${subject}: ${detail}`)}`);
}

/** Keeps the warnings and errors that would go to the log. */
export function collecting(subject: string, findings: Finding[]): Logger {
  const keep: Logger['warn'] = (fields, message) => {
    const detail = Object.keys(fields).length ? `${message} ${JSON.stringify(fields)}` : message;
    findings.push({ verdict: 'warn', subject, detail });
  };
  return { ...silent, warn: keep, error: keep };
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
