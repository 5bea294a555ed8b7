import { keys, refund, useDesk } from '../protocols/desk.js';
import { describeWith, latestTurn, maven } from '../support/java.js';

describeWith(['javac', 'mvn'], 'LangChain4j and Spring AI', () => {
  const desk = useDesk();

  it('ask with their defaults, and their own retries refund once', async () => {
    const failed = new Set<string>();
    desk.script((body) => {
      const { words, results } = latestTurn(body);
      if (words.startsWith('count')) return `${body.messages.length} messages, 你好`;
      if (words.startsWith('approval')) return refund(900, 'One moment.');
      if (results.length === 0) return refund();
      if (failed.has(words)) return 'Refunded.';
      failed.add(words);
      return { status: 503 };
    });

    const env = { GATEWAY_URL: desk.gateway.url, GATEWAY_API_KEY: keys.all };
    const { passed } = await maven('test/integration/openai-java', ['test'], env);

    expect(passed).toEqual(['LangChain4jTest', 'SpringAiTest']);
    expect([failed.size, desk.refunds]).toEqual([2, 2]);
  });
});
