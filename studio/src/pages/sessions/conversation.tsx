import { Bot, User, Wrench } from 'lucide-react';
import { Link } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { live, usePaged } from '../../api/queries';
import {
  Attachments,
  CallPart,
  Card,
  colorOf,
  Loaded,
  More,
  RunError,
  RunStatus,
  sessionPath,
  Sources,
  TextPart,
  Time,
  TimelineLink,
} from '../../ui';
import { Entry } from './entry';

type Message = Schemas['Message'];

function Call({ call, result }: { call: Schemas['MessageToolCall']; result?: Message }) {
  return (
    <Entry icon={Wrench} color={colorOf(1)}>
      <CallPart call={{ ...call, result: result?.content, status: result?.status }} />
      <Attachments attachments={result?.attachments ?? []} />
    </Entry>
  );
}

function Said({ message }: { message: Message }) {
  const isUser = message.role === 'user';
  return (
    <Entry icon={isUser ? User : Bot} color={isUser ? undefined : colorOf(0)}>
      <TextPart title={isUser ? 'User' : message.sender} text={message.content} />
      <Attachments attachments={message.attachments} />
      <Sources sources={message.sources} />
    </Entry>
  );
}

function Turn({
  sessionId,
  runId,
  run,
  messages,
}: {
  sessionId: string;
  runId: string;
  run?: Schemas['Run'];
  messages: Message[];
}) {
  const results = new Map(messages.filter(({ role }) => role === 'tool').map((one) => [one.tool_call_id, one]));
  return (
    <article className="turn">
      <header className="row wrap">
        <span className="faint">{messages[0] && <Time at={messages[0].created_at} />}</span>
        {run && <RunStatus run={run} />}
        <span className="push">
          <TimelineLink runId={runId} />
        </span>
        <Link to={sessionPath(sessionId, { view: 'replay', run: runId })}>Replay</Link>
        <Link to={sessionPath(sessionId, { view: 'rerun', run: runId })}>Re-run</Link>
      </header>
      <ol>
        {messages.map((message, index) => [
          message.role !== 'tool' && (message.content || message.attachments.length > 0) && (
            <Said key={index} message={message} />
          ),
          message.tool_calls.map((call) => <Call key={call.id} call={call} result={results.get(call.id)} />),
        ])}
      </ol>
      {run && <RunError run={run} />}
    </article>
  );
}

export function Conversation({ id, runs }: { id: string; runs: Schemas['Run'][] }) {
  const messages = usePaged(
    ['messages', id],
    (cursor) =>
      dataOf(api.GET('/sessions/{id}/messages', { params: { path: { id }, query: { cursor, masked: true } } })),
    live,
  );
  return (
    <Card title="Conversation" flush>
      <Loaded query={messages}>
        {(items) =>
          [...Map.groupBy(items, (message) => message.run_id)].map(([runId, own]) => (
            <Turn
              key={runId}
              sessionId={id}
              runId={runId}
              run={runs.find((run) => run.run_id === runId)}
              messages={own}
            />
          ))
        }
      </Loaded>
      <More query={messages} />
    </Card>
  );
}
