import { isObject } from '../core/json.js';
import type { Path } from './problems.js';

export type Environment = Readonly<Record<string, string | undefined>>;

type Report = (path: Path, message: string) => void;

const maxDepth = 64;

/** A variable's value. One that is empty or blank counts as unset. */
export function variable(env: Environment, name: string): string | undefined {
  const value = env[name];
  return typeof value === 'string' && value.trim() ? value : undefined;
}

function expandText(text: string, env: Environment, report: (message: string) => void): string {
  return text.replace(/\$\$\{|\$\{([^}]*)(\}?)/g, (match, inside: string | undefined, closing: string) => {
    if (inside === undefined) return '${';
    const [, name, fallback] = /^([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inside) ?? [];
    if (name === undefined || !closing || fallback?.includes('${')) {
      report('Write a variable as ${NAME} or ${NAME:-fallback}, without nesting. For a literal "${", write "$${"');
      return match;
    }
    const value = variable(env, name) ?? fallback;
    if (value !== undefined) return value;
    report(`The variable ${name} is not set. Set it, give a fallback as \${${name}:-text}, or escape it as $${match}`);
    return match;
  });
}

/** Copies the configuration as plain data, with `${NAME}` replaced in every text value. */
export function expandVariables(data: unknown, env: Environment, report: Report): unknown {
  return mapTexts(data, (text, path) => expandText(text, env, (message) => report(path, message)), report);
}

/** Copies the configuration as plain data, with every text value changed. */
export function mapTexts(data: unknown, change: (text: string, path: Path) => unknown, report?: Report): unknown {
  const ancestors: unknown[] = [];

  function expand(value: unknown, path: Path): unknown {
    if (typeof value === 'string') return change(value, path);
    if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    if (!Array.isArray(value) && !isObject(value)) return value;
    if (path.length > maxDepth || ancestors.includes(value)) {
      report?.(path, `This contains itself, or is nested more than ${maxDepth} levels deep`);
      return undefined;
    }
    ancestors.push(value);
    const copy = Array.isArray(value)
      ? value.map((item, index) => expand(item, [...path, index]))
      : Object.fromEntries(entriesOf(value).map(([key, item]) => [key, expand(item, [...path, key])]));
    ancestors.pop();
    return copy;
  }

  return expand(data, []);
}

export function entriesOf(mapping: unknown): [string, unknown][] {
  if (mapping instanceof Map) return [...(mapping as Map<string, unknown>)];
  return isObject(mapping) ? Object.entries(mapping) : [];
}
