import type { Path } from '../../config/problems.js';
import type { Settings } from '../../config/settings.js';
import { entriesOf, mapTexts } from '../../config/variables.js';

const entry = (mapping: unknown, key: string): unknown => new Map(entriesOf(mapping)).get(key);
const writtenAgent = ({ written }: Settings, name: string): unknown => entry(entry(written.data, 'agents'), name);
const hasVariable = (text: string): boolean => text.replaceAll('$${', '').includes('${');

/** An agent's entry in the configuration. A text with a variable in it is as written, so it shows no secret. */
export function definitionOf(settings: Settings, name: string): Record<string, unknown> | undefined {
  const shown = (text: string): unknown => (hasVariable(text) ? text : settings.written.expand(text));
  return mapTexts(writtenAgent(settings, name), shown) as Record<string, unknown> | undefined;
}

/** The field, whatever its node is called and wherever it stands in a list. */
function fieldAt(path: Path): string {
  return JSON.stringify(path.filter((key, index) => typeof key !== 'number' && !(index === 1 && path[0] === 'graph')));
}

/**
 * Tells the texts that this agent's entry has, with a variable in them, in the same field. Only those may be expanded
 * for a caller: moved or changed, they would let the caller probe the variable's value.
 */
export function variablesOf(settings: Settings, name = ''): (text: string, path: Path) => boolean {
  const known = new Set<string>();
  mapTexts(writtenAgent(settings, name), (text, path) => hasVariable(text) && known.add(fieldAt(path) + text));
  return (text, path) => known.has(fieldAt(path) + text);
}
