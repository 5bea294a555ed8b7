import './waterfall.css';
import { type CSSProperties, type KeyboardEvent, useEffect, useRef } from 'react';
import { Link } from 'react-router';
import type { Schemas } from '../../api/client';
import { formatDuration, Status, toneOf, useView } from '../../ui';
import { axisOf } from './axis';
import { kindOf, type Step } from './timeline';

const exact = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
/** To the millisecond, up to a minute. */
export const formatExactly = (ms: number) =>
  ms >= 1000 && ms < 60_000 ? `${exact.format(ms)} ms` : formatDuration(ms);

function moveByArrow(event: KeyboardEvent<HTMLElement>): void {
  const row = event.currentTarget;
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  const link = next?.querySelector('a');
  if (!link) return;
  event.preventDefault();
  link.focus();
  link.click();
}

function Name({ step }: { step: Step }) {
  const { kind, agent } = step;
  const generic = { model: step.name, wait: `for ${step.name}` }[kind];
  const [name, note] = generic ? [kindOf(step).title, generic] : [step.name, kind === 'stage' && agent];
  return (
    <span className="truncate">
      {name} <span className="faint">{note !== name && note}</span>
    </span>
  );
}

/** Scrolls only the list, so that the top of the page stays in view. The arrow keys then work at once. */
function reveal(list: HTMLElement | null): void {
  const row = list?.querySelector<HTMLElement>('[aria-current=true]');
  if (!list || !row) return;
  const top = row.getBoundingClientRect().top - list.getBoundingClientRect().top;
  if (top < row.offsetHeight || top + row.offsetHeight > list.clientHeight + 1)
    list.scrollTop += top - list.clientHeight / 3;
  if (document.activeElement === document.body) row.focus({ preventScroll: true });
}

export function Waterfall({ timeline, selected }: { timeline: Schemas['Timeline']; selected?: string }) {
  const view = useView();
  const { share, ticks } = axisOf(timeline);
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => reveal(list.current), [selected]);
  return (
    <div
      ref={list}
      className="waterfall"
      style={{ '--tick': ticks?.[1] ? share(0, ticks[1]) : '100%' } as CSSProperties}
    >
      <div className="waterfall-row faint" aria-hidden>
        <span>Step</span>
        <span className="track">
          {!ticks && <small>Long waits are drawn short</small>}
          {ticks?.map((tick) => (
            <small key={tick} style={{ left: share(0, tick) }}>
              {tick ? formatDuration(tick) : 0}
            </small>
          ))}
        </span>
      </div>
      <ol aria-label="Steps">
        {timeline.steps.map((step) => {
          const { title, icon: Icon, color } = kindOf(step);
          const background =
            step.status === 'unknown' ? 'var(--warning)' : toneOf(step.status) === 'bad' ? 'var(--bad)' : color;
          return (
            <li key={step.id} onKeyDown={moveByArrow}>
              <Link
                className="waterfall-row"
                to={view.link({ step: step.id })}
                aria-current={step.id === selected}
                tabIndex={step.id === selected ? 0 : -1}
                replace
                preventScrollReset
              >
                <span
                  className="row"
                  style={{ paddingLeft: Math.min(step.depth, 8) * 14 }}
                  title={`${title}: ${step.name}`}
                >
                  <Icon style={{ color }} />
                  <Name step={step} />
                  {step.status !== 'ok' && <Status status={step.status} />}
                </span>
                <span className="track">
                  <i
                    style={{
                      left: share(0, step.start_ms),
                      width: share(step.start_ms, step.start_ms + step.duration_ms),
                      background,
                    }}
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
