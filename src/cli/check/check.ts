import { assertServable, loadDotEnv, loadSettings, type Settings } from '../../config/settings.js';
import { Generation } from '../../assembly/generation.js';
import { Nacos } from '../../nacos/nacos.js';
import { checkStore } from '../../store/check.js';
import { exitCodes, type Invocation } from '../command.js';
import { roleOf } from '../role.js';
import { reachNacos } from './reach-nacos.js';
import { reachRabbitMq } from './reach-rabbitmq.js';
import { reachModel, reachRedis, sourceFinding } from './reach.js';
import { collecting, counted, type Finding, print, silent } from './report.js';

function quotas(): never {
  throw new Error('No agent runs during a check.');
}

/** Nothing is exported, since no span is made. */
async function checkTelemetry({ telemetry }: Settings): Promise<void> {
  if (!telemetry.otlp) return;
  const { createExporter, createSampler } = await import('../../observability/open-telemetry-settings.js');
  createSampler();
  await createExporter();
}

async function reachAll(
  { settings: { file, store }, agents }: Generation,
  storeName: string,
  nacos?: Nacos,
): Promise<Finding[]> {
  const findings = await Promise.all([
    Promise.all(
      Object.entries(file.models).map(([name, model]) => reachModel(name, model, Object.values(file.knowledge))),
    ),
    nacos ? reachNacos(nacos) : [],
    agents.sources().then((reports) => reports.map(sourceFinding)),
    store.kind === 'redis' ? reachRedis(store, storeName) : [],
    file.rabbitmq ? reachRabbitMq(file.rabbitmq) : [],
  ]);
  return findings.flat();
}

export async function run({ switches, values }: Invocation): Promise<number> {
  loadDotEnv();
  const settings = loadSettings({ role: roleOf(values) });
  assertServable(settings);
  const storeName = await checkStore(settings.store);
  await checkTelemetry(settings);
  const warnings: Finding[] = [];
  const nacos = settings.file.nacos && new Nacos(settings.file.nacos, silent);
  const generation = await Generation.build(settings, {
    logger: collecting('configuration', warnings),
    quotas,
    nacos,
    offline: !switches.has('connect'),
  });
  try {
    const agents = counted(generation.agents.list().length, 'agent');
    const detail = `${agents}, ${counted(Object.keys(settings.file.models).length, 'model')}, ${storeName}`;
    print({ verdict: 'ok', subject: 'configuration', detail });
    warnings.forEach(print);
    const findings = switches.has('connect') ? await reachAll(generation, storeName, nacos) : [];
    findings.forEach(print);
    return findings.some(({ verdict }) => verdict === 'FAIL') ? exitCodes.unreachable : exitCodes.ok;
  } finally {
    await generation.close();
    await nacos?.close();
  }
}
