import './waterfall.css';
import type { KeyboardEvent } from 'react';
import { Link } from 'react-router';
import type { Schemas } from '../../api/client';
import { formatDuration, Status, toneOf, useView } from '../../ui';
import { kindOf } from './timeline';

const exact = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
/** To the millisecond, up to a minute. */
export const formatExactly = (ms: number) =>
  ms >= 1000 && ms < 60_000 ? `${exact.format(ms)} ms` : formatDuration(ms);

/** Round times, at most five. */
function ticksOf(total: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(total / 4));
  const gap = unit * ([1, 2, 5].find((factor) => unit * factor * 4 >= total) ?? 10);
  return [0, 1, 2, 3].map((index) => index * gap).filter((tick) => tick < total * 0.9);
}

function moveByArrow(event: KeyboardEvent<HTMLElement>): void {
  const row = event.currentTarget;
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  const link = next?.querySelector('a');
  if (!link) return;
  event.preventDefault();
  link.focus();
  link.click();
}

export function Waterfall({ timeline, selected }: { timeline: Schemas['Timeline']; selected?: string }) {
  const view = useView();
  const total = Math.max(timeline.duration_ms, 1);
  const share = (ms: number) => `${(ms / total) * 100}%`;
  return (
    <div className="waterfall">
      <div className="waterfall-row faint" aria-hidden>
        <span>Step</span>
        <span className="track">
          {ticksOf(total).map((tick) => (
            <small key={tick} style={{ left: share(tick) }}>
              {tick ? formatDuration(tick) : 0}
            </small>
          ))}
        </span>
      </div>
      <ol aria-label="Steps">
        {timeline.steps.map((step) => {
          const { title, icon: Icon, color } = kindOf(step);
          const background = toneOf(step.status) === 'bad' ? 'var(--bad)' : color;
          return (
            <li key={step.id} onKeyDown={moveByArrow}>
              <Link
                className="waterfall-row"
                to={view.link({ step: step.id })}
                aria-current={step.id === selected}
                replace
                preventScrollReset
              >
                <span
                  className="row"
                  style={{ paddingLeft: Math.min(step.depth, 8) * 14 }}
                  title={`${title}: ${step.name}`}
                >
                  <Icon style={{ color }} aria-label={title} />
                  <span className="truncate">{step.name}</span>
                  {step.status !== 'ok' && <Status status={step.status} />}
                </span>
                <span className="track">
                  <i
                    style={{ left: share(step.start_ms), width: share(step.duration_ms), background }}
                    data-kind={step.kind}
                  />
                </span>
                <span className="numeric muted">{formatExactly(step.duration_ms)}</span>
              </Link>
            </li>
          );
        })}
      </ol>
    </div>
  );
}
