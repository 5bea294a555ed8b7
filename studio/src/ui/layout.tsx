import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useView } from './links';

interface PageProps {
  title: string;
  /** The list that this page belongs to. */
  parent?: { title: string; to: string };
  badge?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, badge, description, actions, children }: PageProps) {
  return (
    <div className="page">
      <title>{`${title} · Studio`}</title>
      <header className="page-header">
        <div>
          <div className="row page-title">
            {parent && <Link to={parent.to}>{parent.title}</Link>}
            <h1 className="truncate">{title}</h1>
            {badge}
          </div>
          {description && <div className="muted">{description}</div>}
        </div>
        {actions && <div className="row wrap">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title?: string;
  actions?: ReactNode;
  /** No padding, for a table or a list. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Card({ title, actions, flush, className = '', children }: CardProps) {
  return (
    <section className={`card ${className}`} aria-label={title}>
      {title && (
        <header>
          <h2 className="truncate">{title}</h2>
          {actions && <div className="row wrap">{actions}</div>}
        </header>
      )}
      {flush ? children : <div className="card-body stack">{children}</div>}
    </section>
  );
}

/** A headline figure. Put several in a `<div className="stats">`. */
export function Stat({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }) {
  return (
    <div className="stat" role="group" aria-label={label}>
      <span className="muted">{label}</span>
      <strong>{value}</strong>
      {note && <small className="muted">{note}</small>}
    </div>
  );
}

/** Names and values. Empty ones are left out. */
export function Facts({ facts, inline }: { facts: Record<string, ReactNode>; inline?: boolean }) {
  return (
    <dl className={inline ? 'facts inline' : 'facts'}>
      {Object.entries(facts)
        .filter(([, value]) => Boolean(value) || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface TabsProps {
  label: string;
  /** The address's parameter that holds the choice. */
  name: string;
  current: string;
  /** Titles by value. */
  options: Record<string, string>;
  variant?: 'tabs' | 'segments';
}

export function Tabs({ label, name, current, options, variant = 'tabs' }: TabsProps) {
  const view = useView();
  return (
    <nav className={variant} aria-label={label}>
      {Object.entries(options).map(([value, title]) => (
        <Link key={value} to={view.link({ [name]: value })} aria-current={value === current} replace preventScrollReset>
          {title}
        </Link>
      ))}
    </nav>
  );
}
