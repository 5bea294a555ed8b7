import type { InstructionsVersion } from '../../core/agent.js';
import { digest } from '../ids.js';
import type { Scope } from '../scope.js';

/** The agent's instructions, in the version that its session was dealt. */
export function instructionsOf({ agent, attempt, path }: Scope): string {
  const { name, versions } = agent;
  if (versions.length === 0) return agent.instructions;
  const { journal, tenure } = attempt;
  const { key, record } = tenure.session;
  const recorded = journal.find('version', path);
  const kept = recorded?.version ?? (record.versions && Object.hasOwn(record.versions, name) && record.versions[name]);
  const version = versions.find((one) => one.name === kept) ?? dealt(versions, digest([key, name], 8));
  if (!recorded) journal.add({ kind: 'version', step: path, at: Date.now(), agent: name, version: version.name });
  return version.instructions;
}

/** By a hash and not by chance, so that the parallel stages of a session's first run agree. */
function dealt(versions: readonly InstructionsVersion[], hash: string): InstructionsVersion {
  let point = (parseInt(hash, 16) / 2 ** 32) * versions.reduce((total, { weight }) => total + weight, 0);
  return versions.reduce((chosen, next) => {
    if (point < chosen.weight) return chosen;
    point -= chosen.weight;
    return next;
  });
}
