import {
  Activity,
  BookOpen,
  ChartNoAxesColumn,
  FlaskConical,
  MessagesSquare,
  Play,
  ScrollText,
  ShieldCheck,
  Workflow,
} from 'lucide-react';

/** Each is the default export of `pages/<path>/index.tsx`, which gets every address below `/<path>`. */
export const sections = [
  { group: 'Observe', path: 'overview', title: 'Overview', icon: ChartNoAxesColumn, role: 'admin' },
  { group: 'Observe', path: 'runs', title: 'Runs', icon: Activity, role: 'admin' },
  { group: 'Observe', path: 'sessions', title: 'Sessions', icon: MessagesSquare, role: 'admin' },
  { group: 'Observe', path: 'logs', title: 'Logs', icon: ScrollText, role: 'admin' },
  { group: 'Operate', path: 'approvals', title: 'Approvals', icon: ShieldCheck, role: 'approve' },
  { group: 'Build', path: 'playground', title: 'Playground', icon: Play, role: 'admin' },
  { group: 'Build', path: 'workflows', title: 'Workflows', icon: Workflow, role: 'admin' },
  { group: 'Build', path: 'knowledge', title: 'Knowledge', icon: BookOpen, role: 'admin' },
  { group: 'Build', path: 'evaluations', title: 'Evaluations', icon: FlaskConical, role: 'admin' },
];

export type Section = (typeof sections)[number];
