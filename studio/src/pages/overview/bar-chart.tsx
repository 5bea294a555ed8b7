import { type ReactNode, useState } from 'react';
import { Swatch } from '../../ui';

export interface Layer {
  name: string;
  color: string;
  /** One for each label. */
  values: number[];
}

interface BarChartProps {
  title: string;
  note: ReactNode;
  /** What each bar stands for. */
  labels: string[];
  /** What the two ends of the axis say. */
  ends: (string | undefined)[];
  layers: Layer[];
  format: (value: number) => string;
}

/** The next round figure. */
function ceilingOf(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / unit) * unit;
}

export function BarChart({ title, note, labels, ends, layers, format }: BarChartProps) {
  const [pointed, setPointed] = useState<number>();
  const layersAt = (index: number) =>
    layers.map((layer) => ({ ...layer, value: layer.values[index] ?? 0 })).filter(({ value }) => value > 0);
  const peak = Math.max(...labels.map((_, index) => layersAt(index).reduce((sum, { value }) => sum + value, 0)));
  const top = peak > 0 ? ceilingOf(peak) : 0;
  return (
    <figure className="chart">
      <figcaption className="row">
        <strong>{title}</strong>
        <span className="muted push truncate">{note}</span>
      </figcaption>
      <small className="faint">{top ? format(top) : '\u00a0'}</small>
      <div
        className="bars"
        role="img"
        aria-label={`${title}: the highest bar is ${format(peak)}`}
        onPointerLeave={() => setPointed(undefined)}
      >
        {labels.map((_, index) => (
          <div key={index} onPointerEnter={() => setPointed(index)}>
            {layersAt(index).map(({ name, color, value }) => (
              <span key={name} style={{ height: `${(value / top) * 100}%`, background: color }} />
            ))}
          </div>
        ))}
        {pointed !== undefined && (
          <ul className="tooltip card" style={{ [pointed < labels.length / 2 ? 'right' : 'left']: 0 }}>
            <li className="muted">{labels[pointed]}</li>
            {layersAt(pointed).map(({ name, color, value }) => (
              <li key={name} className="row">
                <Swatch color={color} />
                <span className="truncate">{name}</span>
                <span className="numeric push">{format(value)}</span>
              </li>
            ))}
          </ul>
        )}
      </div>
      <small className="row faint">
        {ends[0]}
        <span className="push">{ends[1]}</span>
      </small>
    </figure>
  );
}
