import { resolve } from 'node:path';
import type { AgentOptions } from '../config/agent-schema.js';
import type { Locator, Path, Problems } from '../config/problems.js';
import { readTextFile } from '../config/text-file.js';
import type { RunnableAgent } from '../core/agent.js';
import { ConfigurationError } from '../core/errors.js';

type Wording = Pick<AgentOptions, 'instructions' | 'instructions_file'>;

function readInstructions(path: string): string {
  const instructions = readTextFile(path).trim();
  if (!instructions) throw new ConfigurationError(`${path} is empty. Write the agent's instructions in it`);
  return instructions;
}

/** Joins the layers in the order given. A version's come after the shared ones, so all versions start alike. */
export function instructionsOf(
  options: AgentOptions,
  directory: string,
  locate: Locator,
  problems: Problems,
): Pick<RunnableAgent, 'instructions' | 'versions'> {
  const layersOf = ({ instructions = [], instructions_file: file }: Wording, ...path: Path): string[] => {
    const read = (name: string, ...place: Path): string =>
      problems.attempt(locate([...path, ...place]), () => readInstructions(resolve(directory, name))) ?? '';
    if (file) return [read(file, 'instructions_file')];
    return [instructions]
      .flat()
      .map((layer, index) => (typeof layer === 'string' ? layer : read(layer.file, 'instructions', index)));
  };
  const shared = layersOf(options);
  const versions = Object.entries(options.versions ?? {}).map(([name, version]) => ({
    name,
    weight: version.weight,
    instructions: [...shared, ...layersOf(version, 'versions', name)].join('\n\n'),
  }));
  return { instructions: shared.join('\n\n'), versions };
}
