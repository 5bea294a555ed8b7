import { Bot, Brain, LoaderCircle, MessageCircleQuestionMark, Wrench } from 'lucide-react';
import { Fragment, memo } from 'react';
import {
  Attachments,
  Button,
  durationOf,
  ErrorState,
  formatCost,
  formatDuration,
  JsonView,
  plural,
  RunError,
  RunStatus,
  Sources,
  Status,
  TextView,
  TimelineLink,
  tokensOf,
} from '../../ui';
import { type Approval, ApprovalCard } from '../approvals/approval-card';
import type { Conversation, Said, Turn } from './conversation';
import type { Item } from './events';

function Bubble({ said }: { said?: Said }) {
  if (!said) return null;
  return (
    <>
      {said.question && <TextView text={said.question} />}
      <div className="said">
        <Attachments attachments={said.attachments} />
        {said.content && <TextView text={said.content} />}
      </div>
    </>
  );
}

function Step({ item: { kind, stage, agent, text, status = '' }, turn }: { item: Item; turn: Turn }) {
  const { run } = turn;
  if (kind === 'thinking')
    return (
      <details className="thought" open={!run}>
        <summary className="row step-line">
          <Brain /> Thinking
        </summary>
        <TextView text={text} whole />
      </details>
    );
  if (kind === 'text')
    return (
      <div className={stage ? 'stage-text' : undefined}>
        <TextView text={text} whole />
      </div>
    );
  const stopped = run?.finished_at ? 'stopped' : run?.status;
  return (
    <div className={`row step-line ${kind === 'tool' && stage ? 'stage-text' : ''}`}>
      {kind === 'tool' ? <Wrench /> : <Bot />}
      <code className="truncate">{kind === 'tool' ? text : stage}</code>
      <span className="faint truncate">{kind === 'stage' && agent !== stage && agent !== turn.agent && agent}</span>
      <Status status={status === 'running' ? (stopped ?? status) : status} />
    </div>
  );
}

function Question({ question, onAnswer }: { question: Approval; onAnswer?: (text: string) => void }) {
  return (
    <section className="card card-body stack" aria-label="Question">
      <div className="row">
        <MessageCircleQuestionMark />
        <TextView text={question.question ?? ''} />
      </div>
      <div className="row wrap">
        {question.options?.map((option, index) => (
          <Button key={index} disabled={!onAnswer} onClick={() => onAnswer?.(option)}>
            {option}
          </Button>
        ))}
        <small className="faint">Your next message is the answer.</small>
      </div>
    </section>
  );
}

function Footer({ runId, run }: Turn) {
  const tokens = run && tokensOf(run.usage);
  return (
    <footer className="row wrap faint">
      {run ? <RunStatus run={run} /> : <LoaderCircle className="spin" aria-label="Running" />}
      {run && <span>{run.agent}</span>}
      {run?.finished_at && <span>{formatDuration(durationOf(run))}</span>}
      {!!tokens && <span>{plural(tokens, 'token')}</span>}
      {!!run?.usage.cost && <span>cost {formatCost(run.usage.cost)}</span>}
      <TimelineLink runId={runId} />
    </footer>
  );
}

interface Props {
  turn: Turn;
  conversation: Conversation;
  onAnswer: (text: string) => void;
}

export const TurnView = memo(function TurnView({ turn, conversation, onAnswer }: Props) {
  const { runId, run, said, error } = turn;
  const answer = run?.content;
  const lastText = turn.items.findLast(({ kind }) => kind === 'text');
  // The run has the answer, which was mostly streamed as the last text.
  const shown = turn.items.filter((item) => item !== lastText || item.text.trim() !== answer?.trim());
  // What parallel stages say goes under each one's own line.
  const items = [...Map.groupBy(shown, (item) => item.stage ?? item).values()].flat();
  const asked = items.filter(({ kind, text, status }) => kind === 'tool' && text === 'ask_user' && status === 'ok');
  const follow = () => void conversation.follow(runId);
  return (
    <article className="stack chat-turn">
      <Bubble said={said[0]} />
      {items.map((item, index) => (
        <Fragment key={index}>
          <Step item={item} turn={turn} />
          {asked.includes(item) && <Bubble said={said[asked.indexOf(item) + 1]} />}
        </Fragment>
      ))}
      {said.slice(asked.length + 1).map((one, index) => (
        <Bubble key={index} said={one} />
      ))}
      {run?.structured ? <JsonView value={run.structured} /> : answer && <TextView text={answer} whole />}
      <Attachments attachments={run?.attachments ?? []} />
      <Sources sources={run?.sources ?? []} />
      {run?.pending.map((pause, index) =>
        pause.kind === 'question' ? (
          <Question key={pause.id} question={pause} onAnswer={index === 0 ? onAnswer : undefined} />
        ) : (
          <ApprovalCard key={pause.id} approval={pause} onDecided={follow} />
        ),
      )}
      {run?.status === 'failed' && <RunError run={run} />}
      <ErrorState error={error} />
      {error ? (
        <div>
          <Button onClick={follow}>Reconnect</Button>
        </div>
      ) : (
        <Footer {...turn} />
      )}
    </article>
  );
});
