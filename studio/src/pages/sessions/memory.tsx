import { useQuery } from '@tanstack/react-query';
import { api, dataOf, type Schemas } from '../../api/client';
import { live } from '../../api/queries';
import { Card, formatCount, JsonView, Loaded, Part, plural, PromptTokens, TextPart, TextView } from '../../ui';

function Context({ context }: { context: Schemas['SessionContext'] }) {
  const { prompt, instructions, summary, state, messages, masked, context_window: room } = context;
  const used = Object.values(prompt).reduce<number>((sum, part) => sum + (typeof part === 'number' ? part : 0), 0);
  return (
    <>
      <Part title="Prompt tokens" note={`about ${formatCount(used)}${room ? ` of ${formatCount(room)}` : ''}`}>
        <PromptTokens prompt={prompt} />
      </Part>
      <TextPart
        title="Instructions"
        text={instructions ?? 'The agent no longer exists.'}
        masked={masked.includes('instructions')}
      />
      <TextPart title="Summary of earlier turns" text={summary} masked={masked.includes('summary')} />
      <Part
        title="State"
        note={plural(Object.keys(state).length, 'variable')}
        masked={masked.includes('state')}
        folded={Object.keys(state).length === 0}
      >
        <JsonView value={state} />
      </Part>
      <Part title="History" note={plural(messages.length, 'message')} folded>
        {messages.map((message, index) => (
          <Part
            key={index}
            title={`${message.role}: ${message.sender}`}
            note={plural(message.tokens, 'token')}
            masked={message.masked.length > 0}
          >
            <TextView text={message.content} mono />
          </Part>
        ))}
      </Part>
    </>
  );
}

export function Memory({ id }: { id: string }) {
  const context = useQuery({
    queryKey: ['context', id],
    queryFn: () => dataOf(api.GET('/sessions/{id}/context', { params: { path: { id } } })),
    ...live,
  });
  return (
    <Card title="What the model sees next">
      <Loaded query={context}>{(data) => <Context context={data} />}</Loaded>
    </Card>
  );
}
