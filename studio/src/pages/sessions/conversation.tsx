import { Bot, User, Wrench } from 'lucide-react';
import { Link } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { stringifyJson } from '../../api/json';
import { live, usePaged } from '../../api/queries';
import {
  Attachments,
  Card,
  colorOf,
  DataView,
  Loaded,
  looksMasked,
  Masked,
  More,
  Notice,
  Part,
  runPath,
  sessionPath,
  Sources,
  Status,
  TextView,
  Time,
} from '../../ui';
import { Entry } from './entry';

type Message = Schemas['Message'];

function Call({ call, result }: { call: Schemas['MessageToolCall']; result?: Message }) {
  const sent = stringifyJson(call.arguments);
  const note = result?.status && <Status status={result.status} />;
  return (
    <Entry icon={Wrench} color={colorOf(1)}>
      <Part title={call.name} note={note} masked={looksMasked(sent + (result?.content ?? ''))} folded>
        <DataView text={sent} />
        {result && <DataView text={result.content} />}
      </Part>
      <Attachments attachments={result?.attachments ?? []} />
    </Entry>
  );
}

function Said({ message }: { message: Message }) {
  const isUser = message.role === 'user';
  return (
    <Entry icon={isUser ? User : Bot} color={isUser ? undefined : colorOf(0)}>
      <div className="row">
        <strong className="truncate">{isUser ? 'User' : message.sender}</strong>
        {looksMasked(message.content) && <Masked />}
      </div>
      <TextView text={message.content} />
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
        {run && run.status !== 'completed' && <Status status={run.status} />}
        <Link className="push" to={runPath(runId)}>
          Timeline
        </Link>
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
      {run?.error && <Notice tone="bad">{run.error.message}</Notice>}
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
