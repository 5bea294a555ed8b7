import { fileURLToPath } from 'node:url';
import { startGateway } from '../support/gateway.js';
import { type Outcome, startUpstream } from '../support/upstream.js';
import { json, kept, outage, stepsOf } from './harness.js';

/** `script` answers by the first words of an agent's instructions. */
async function runExample(
  name: string,
  content: string,
  script: Record<string, (input: string, system: string) => Outcome>,
) {
  const upstream = kept(
    await startUpstream(({ messages }) => {
      const [, part] = Object.entries(script).find(([start]) => messages[0].content.startsWith(start))!;
      return part(messages.at(-1).content, messages[0].content);
    }),
  );
  const config = fileURLToPath(new URL(`../../examples/workflows/${name}/gateway.yaml`, import.meta.url));
  const gateway = kept(
    await startGateway({ config, env: { OPENAI_BASE_URL: upstream.url, OPENAI_MODEL: 'scripted' } }),
  );
  return (await gateway.query({ content })).data;
}

it.each([
  ['billing', 0.9, 'A-1001', 'Charged 49.9,49.9.', ['classify', 'check', 'billing']],
  ['technical', 0.9, '', 'Restart it.', ['classify', 'technical']],
  ['billing', 0.4, '', 'Tell us more.', ['classify', 'front_desk']],
])('triages a %s ticket with confidence %d', async (category, confidence, order_id, answer, path) => {
  const run = await runExample('triage', 'Help.', {
    Classify: () => json({ category, confidence, order_id }),
    'Answer the billing': (input) => `Charged ${/"charges":\[(.*?)\]/.exec(input)?.[1]}.`,
    'Answer the technical': () => 'Restart it.',
    Thank: () => 'Tell us more.',
  });
  expect(run.content).toBe(answer);
  expect(stepsOf(run).filter((step: string) => !step.endsWith('skipped'))).toEqual(
    path.map((name) => `${name} completed`),
  );
});

it('gathers the analysts, also when one is refused', async () => {
  const { content } = await runExample('analysts', 'Oslo?', {
    Name: () => json({ angles: ['rent', 'demand'] }),
    Analyse: (input) => (input.includes('rent') ? { ...outage, status: 400 } : 'Demand is strong.'),
    List: () => 'That shops still matter.',
    Write: (input) => input,
  });
  expect(content).toMatch(/rent failed.*\[demand\]\nDemand is strong.*That shops still matter/s);
});

it('debates until the critic concedes, and has a verdict', async () => {
  const run = await runExample('debate', 'Rewrite it.', {
    'Argue for': (input) => (input.includes('costly') ? 'It pays back in a year.' : 'It is slow.'),
    'Argue against': (input) => (input.includes('pays back') ? 'Then I agree. [DONE]' : 'That is costly.'),
    Weigh: () => 'The advocate wins.',
  });
  expect([run.content, run.stop_reason, run.steps.length]).toEqual(['The advocate wins.', 'done_signal', 5]);
});

it("returns a contract's verdict and risk level", async () => {
  const run = await runExample('contract-review', 'Liability is unlimited. Payment is due in 45 days.', {
    Quote: () => json({ clauses: ['Liability is unlimited.', 'Payment is due in 45 days.'] }),
    Assess: (input, system) =>
      json({
        risk: input.includes('unlimited') && system.includes('No cap') ? 'high' : 'low',
        reason: 'The playbook.',
      }),
    Decide: (input) =>
      json({ verdict: 'negotiate', risk_level: input.includes('"high"') ? 'high' : 'low', reasons: ['No cap.'] }),
  });
  expect(run.structured).toEqual({ verdict: 'negotiate', risk_level: 'high', reasons: ['No cap.'] });
  expect(run.steps).toHaveLength(5);
});
