import type { Schemas } from '../api/client';
import { formatCount } from './format';

export const seriesColors = 6;
export const colorOf = (index: number) => `var(--series-${Math.min(index, seriesColors - 1)})`;

export function Swatch({ color }: { color: string }) {
  return <span className="swatch" style={{ background: color }} />;
}

/** The shares of a whole, as one bar and its legend. */
export function Breakdown({ parts, format }: { parts: Record<string, number>; format: (value: number) => string }) {
  const shown = Object.entries(parts)
    .map(([name, value], index) => ({ name, value, color: index < seriesColors ? colorOf(index) : 'var(--muted)' }))
    .filter(({ value }) => value > 0);
  const total = shown.reduce((sum, { value }) => sum + value, 0);
  return (
    <div className="breakdown">
      <div aria-hidden>
        {shown.map(({ name, value, color }) => (
          <span key={name} style={{ flexGrow: (value / total) * 100, background: color }} />
        ))}
      </div>
      <ul>
        {shown.map(({ name, value, color }) => (
          <li key={name} className="row">
            <Swatch color={color} />
            {name}
            <span className="numeric push">{format(value)}</span>
            <span className="numeric faint">{Math.round((value / total) * 100) || '<1'}%</span>
          </li>
        ))}
      </ul>
    </div>
  );
}

export function PromptTokens({ prompt }: { prompt: Schemas['PromptTokens'] }) {
  const parts = {
    Instructions: prompt.instructions,
    'Tool results': prompt.tool_results,
    Passages: prompt.passages,
    History: prompt.history,
    Question: prompt.question,
    'Tool definitions': prompt.tool_definitions,
    Summary: prompt.summary,
  };
  return <Breakdown parts={parts} format={formatCount} />;
}
