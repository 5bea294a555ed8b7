import { inTurn, json, outage, setUp, stepsOf } from './harness.js';

const debating = (settings: object = {}) => ({ flow: { debate: { agents: ['pro', 'con'], ...settings } } });
const changing = () => inTurn('One.', 'Two.', 'Three.', 'Four.');

describe('a debate', () => {
  it('ends at max_rounds, with the last statement', async () => {
    const { ask, inputs } = await setUp({
      agents: debating({ max_rounds: 2 }),
      parts: { pro: changing(), con: 'No.' },
    });
    const { data } = await ask('Tabs?');
    expect(data).toMatchObject({ content: 'No.', stop_reason: 'max_rounds' });
    expect(data.steps.map(({ name }: any) => name)).toEqual(['round1-1', 'round1-2', 'round2-1', 'round2-2']);
    expect(inputs('pro')).toEqual([
      'Tabs?\n\n[It is your turn, pro.]',
      'Tabs?\n\n[Round 1, pro]\nOne.\n\n[Round 1, con]\nNo.\n\n[It is your turn, pro. If nothing is left to dispute, end with [DONE]]',
    ]);
  });

  it.each([
    ['Agreed. [DONE]', 'Agreed.'],
    ['[DONE] Agreed.', 'Agreed.'],
    ['**[DONE]**.\n', 'Two.'],
  ])('ends on the signal in %j, and not where it is only mentioned', async (closing, content) => {
    const parts = { pro: changing(), con: inTurn('I will not say [DONE] yet.', closing) };
    const { data } = await (await setUp({ agents: debating(), parts })).ask();
    expect([data.content, data.stop_reason, data.steps.length]).toEqual([content, 'done_signal', 4]);
  });

  it('ends when every speaker repeats its words, in any script', async () => {
    const parts = { pro: 'Tabs are best.', con: inTurn('我不同意', '空格比较好。', '空格比较好！') };
    const { data } = await (await setUp({ agents: debating({ max_rounds: 9 }), parts })).ask();
    expect([data.stop_reason, data.steps.length]).toEqual(['converged', 6]);
  });

  describe('with an embedding model', () => {
    const agents = debating({ max_rounds: 4, convergence: { embedding: 'strong', threshold: 1 } });
    const byMeaning = ({ input }: any) => ({
      status: 200,
      body: {
        data: input.map((text: string) => ({ embedding: text === 'One.' ? [1, 0, 0] : [1, 2, 3] })),
        usage: { prompt_tokens: 100 },
      },
    });

    it('ends when the meaning stays, counts the tokens, and is continued after its outage', async () => {
      const { ask, upstream, requests } = await setUp({ agents, parts: { pro: changing(), con: 'No.' } });
      upstream.embeddings = () => outage;
      expect((await ask()).body.error).toBe('upstream_unavailable');
      upstream.embeddings = byMeaning;
      expect((await ask()).data).toMatchObject({ stop_reason: 'converged', usage: { input_tokens: 260 } });
      expect(requests('pro')).toHaveLength(3);
    });

    it('compares the words of statements that are too long for it', async () => {
      const { ask, upstream } = await setUp({ agents, parts: { pro: 'Yes.', con: 'No.' } });
      upstream.embeddings = () => ({ status: 413 });
      expect((await ask()).data.stop_reason).toBe('converged');
    });
  });

  it("ends by a function of the user's", async () => {
    const agents = debating({ max_rounds: 9, convergence: { function: (rounds: string[][]) => rounds.length === 3 } });
    const { data } = await (await setUp({ agents, parts: { pro: 'Yes.', con: 'No.' } })).ask();
    expect([data.stop_reason, data.steps.length]).toEqual(['converged', 6]);
  });

  it('has a judge, who hears all and is alone held to the schema', async () => {
    const parts = { pro: 'Yes.', con: 'No.', judge: json({ winner: 'pro' }) };
    const { ask, inputs } = await setUp({ agents: debating({ max_rounds: 1, judge: 'judge' }), parts });
    const { data } = await ask('Tabs?', { output_schema: { required: ['winner'] } });
    expect(data).toMatchObject({ structured: { winner: 'pro' }, stop_reason: 'max_rounds' });
    expect(stepsOf(data).at(-1)).toBe('judge completed');
    expect(inputs('judge')[0]).toContain('Tabs?\n\n[Round 1, pro]\nYes.\n\n[Round 1, con]\nNo.');
  });
});
