import type { InstructionsVersion, RunnableAgent } from '../../core/agent.js';
import { digest } from '../ids.js';
import type { Scope } from './scope.js';
import type { Session } from '../session/session.js';

/** The agent's instructions, in the version that its session was dealt. */
export function instructionsOf({ agent, attempt: { journal, tenure }, path }: Scope): string {
  const recorded = agent.versions.length > 0 ? journal.find('version', path) : undefined;
  const version = versionIn(tenure.session, agent, recorded?.version);
  if (version && !recorded)
    journal.add({ kind: 'version', step: path, at: Date.now(), agent: agent.name, version: version.name });
  return (version ?? agent).instructions;
}

/** Nothing, for an agent without versions. */
export function versionIn(
  { key, record }: Session,
  { name, versions }: RunnableAgent,
  recorded?: string,
): InstructionsVersion | undefined {
  if (versions.length === 0) return undefined;
  const kept = recorded ?? (record.versions && Object.hasOwn(record.versions, name) && record.versions[name]);
  return versions.find((one) => one.name === kept) ?? dealt(versions, digest([key, name], 8));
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
