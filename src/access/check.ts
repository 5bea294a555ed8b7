import { type Path, Problems, suggest } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import type { RunnableAgent } from '../core/agent.js';

type Report = (path: Path, message: string) => void;

/** Throws one `ConfigurationError` for the mistakes that show only once the agents are known. */
export function checkAccess(settings: Settings, agents: readonly RunnableAgent[]): void {
  const problems = new Problems();
  const report: Report = (path, message) => problems.add(settings.locate(path), message);
  checkCredentials(settings, agents, report);
  checkPrices(settings, agents, report);
  problems.throwIfAny();
}

function checkCredentials(settings: Settings, agents: readonly RunnableAgent[], report: Report): void {
  const { keys, jwt } = settings.file.auth;
  const askable = agents.filter(({ internal }) => !internal).map(({ name }) => name);
  const checkAgents = (path: Path, names: readonly string[] = []): void => {
    for (const [index, name] of names.entries()) {
      if (askable.includes(name) || settings.role !== 'gateway') continue;
      report([...path, 'agents', index], `There is no agent "${name}" that callers can ask. ${suggest(name, askable)}`);
    }
  };

  const seen = new Set([settings.apiKey]);
  for (const [index, entry] of keys.entries()) {
    const path = ['auth', 'keys', index];
    if (seen.has(entry.key)) report([...path, 'key'], 'This repeats an earlier key or GATEWAY_API_KEY. Make a new one');
    seen.add(entry.key);
    checkAgents(path, entry.agents);
  }
  checkAgents(['auth', 'jwt'], jwt?.agents);
  checkAgents(['rabbitmq'], settings.file.rabbitmq?.agents);
}

function checkPrices({ file: { limits, models } }: Settings, agents: readonly RunnableAgent[], report: Report): void {
  const allowances = [limits, ...Object.values(limits.tenants)].flatMap((one) => [one.per_tenant, one.per_user]);
  if (!allowances.some((allowance) => typeof allowance?.daily_cost === 'number')) return;
  const used = new Set(agents.map(({ model }) => model.name));
  for (const name of used) {
    for (const fallback of models[name]?.fallback ?? []) used.add(fallback);
    if (models[name]?.price) continue;
    report(['limits'], `The model "${name}" has no price, so daily_cost would not hold. Give it one under "models"`);
  }
}
