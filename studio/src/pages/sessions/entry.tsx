import type { LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';

interface EntryProps {
  icon: LucideIcon;
  color?: string;
  depth?: number;
  children: ReactNode;
}

/** One item of a thread: a message, a call or a step. */
export function Entry({ icon: Icon, color = 'var(--muted)', depth = 0, children }: EntryProps) {
  return (
    <li className="entry" style={{ marginLeft: Math.min(depth, 6) * 18 }}>
      <span style={{ color }}>
        <Icon />
      </span>
      <div className="stack">{children}</div>
    </li>
  );
}
