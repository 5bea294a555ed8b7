import type { Schemas } from '../../api/client';
import { toneOf } from '../../ui';
import type { Box } from './canvas';

type WorkflowNode = Schemas['WorkflowNode'];
type Run = Schemas['Run'];

/** The node's own stages, without those below them. */
export function stagesOf({ kind, target, stage_pattern: pattern }: WorkflowNode, { steps, agent }: Run) {
  const names = pattern && new RegExp(pattern);
  if (names) return steps.filter(({ name }) => names.test(name));
  return steps.filter((step) => step.sender === agent && (kind === 'lead' || step.agent === target));
}

export function badgeOf(node: WorkflowNode, run: Run, repeated?: boolean): Box['badge'] {
  const stages = stagesOf(node, run);
  const stage = stages.find(({ status }) => status === 'running') ?? stages.at(-1);
  const reached = stage?.status === 'running' && run.status === 'waiting' ? 'waiting' : stage?.status;
  const status = node.kind === 'lead' ? run.status : reached;
  if (!status) return run.finished_at ? { tone: 'neutral', text: 'not run' } : undefined;
  const items = repeated ? run.steps.filter(({ name }) => name.replace(/\/\d+$/, '/') === `${node.id}/`) : [];
  const done = items.filter((item) => item.status === 'completed').length;
  const count =
    items.length > 0
      ? ` ${done}/${items.length}`
      : stages.length > 1 && node.kind !== 'lead'
        ? ` ×${stages.length}`
        : '';
  return { tone: toneOf(status), text: status + count };
}
