import './playground.css';
import { useMutation } from '@tanstack/react-query';
import { MessagesSquare, Plus } from 'lucide-react';
import { useCallback, useState, useSyncExternalStore } from 'react';
import { Link, Navigate, useNavigate } from 'react-router';
import type { Schemas } from '../../api/client';
import { useMe, useRoles } from '../../api/me';
import { useAgents } from '../../api/queries';
import {
  Button,
  Card,
  CommitInput,
  Empty,
  ErrorState,
  Facts,
  Field,
  Loading,
  Notice,
  Page,
  sessionPath,
  useView,
} from '../../ui';
import { Composer } from './composer';
import { Conversation, randomId, type Turn } from './conversation';
import { TurnView } from './turn';

const newSession = () => `studio-${randomId(6)}`;

function Chat({ agent, session, user }: { agent?: string; session: string; user?: string }) {
  const [conversation] = useState(() => new Conversation(session, user));
  const { turns, loaded, longer, error } = useSyncExternalStore(conversation.subscribe, conversation.snapshot);
  const mayAsk = useRoles().includes('invoke');
  const send = useMutation({
    mutationFn: ({ content, files = [] }: { content: string; files?: File[] }) =>
      conversation.send(agent, content, files),
  });
  const stop = useMutation({ mutationFn: (turn: Turn) => conversation.stop(turn) });
  const { mutate, isPending } = send;
  const onAnswer = useCallback(
    (content: string) => {
      if (!isPending) mutate({ content });
    },
    [mutate, isPending],
  );
  const open = turns.find(({ run }) => !run?.finished_at);
  const waits = (kind: Schemas['Approval']['kind']) => open?.run?.pending.some((pause) => pause.kind === kind);
  const asks = waits('question') && !waits('approval');
  const prompt = asks ? 'Answer the question' : `Message ${agent ?? 'the agent'}`;
  return (
    <section className="card chat" aria-label="Conversation">
      <div className="turns">
        <div className="stack">
          {longer && <Link to={sessionPath(session)}>Earlier turns</Link>}
          {!loaded && !error && <Loading />}
          {loaded && turns.length === 0 && (
            <Empty icon={MessagesSquare} title="Start a conversation">
              These are real runs: tools are called, and tokens are spent.
            </Empty>
          )}
          {turns.map((turn) => (
            <TurnView key={turn.runId} turn={turn} conversation={conversation} onAnswer={onAnswer} />
          ))}
        </div>
      </div>
      <div className="stack">
        {!mayAsk && <Notice>Asking an agent needs the invoke role.</Notice>}
        <ErrorState error={error ?? send.error ?? stop.error} />
        <Composer
          placeholder={waits('approval') ? 'Decide the approval, or stop the run' : prompt}
          disabled={!mayAsk || !loaded || isPending || (open !== undefined && !asks)}
          onSend={(content, files, onSuccess) => mutate({ content, files }, { onSuccess })}
          onStop={open && (() => stop.mutate(open))}
        />
      </div>
    </section>
  );
}

export default function Playground() {
  const view = useView();
  const navigate = useNavigate();
  const agents = useAgents();
  const fixedUser = useMe().data?.user_id;
  const [session, user] = [view.get('session'), fixedUser ?? view.get('user')];
  const name = view.get('agent') ?? agents.data?.find((one) => one.default)?.name;
  const agent = agents.data?.find((one) => one.name === name);
  if (!session) return <Navigate to={view.link({ session: newSession() })} replace />;
  const restart = (changes = {}) => void navigate(view.link({ session: newSession(), ...changes }));
  return (
    <Page
      title="Playground"
      actions={
        <Button icon={Plus} onClick={() => restart()}>
          New session
        </Button>
      }
    >
      <div className="playground">
        <Chat key={JSON.stringify([session, user])} agent={name} session={session} user={user} />
        <Card>
          <ErrorState error={agents.error} />
          <Field label="Agent" hint={agent?.description}>
            <select value={name ?? ''} onChange={(event) => view.set({ agent: event.target.value })}>
              {!agent && <option>{name}</option>}
              {agents.data?.map((one) => (
                <option key={one.name}>{one.name}</option>
              ))}
            </select>
          </Field>
          <Field
            label="User"
            hint={
              fixedUser ? 'Your JWT names the user.' : 'A session belongs to one user, so another starts a new one.'
            }
          >
            <CommitInput
              placeholder="None"
              disabled={Boolean(fixedUser)}
              value={user ?? ''}
              onCommit={(next) => restart({ user: next })}
            />
          </Field>
          <Field label="Session" hint="Enter an earlier one to continue it.">
            <CommitInput className="mono" value={session} onCommit={(next) => restart({ session: next })} />
          </Field>
          <Facts facts={{ Tools: !!agent?.tools.length && <code>{agent.tools.join(', ')}</code> }} />
        </Card>
      </div>
    </Page>
  );
}
