import { useQuery } from '@tanstack/react-query';
import { BookOpen, Bot, CircleDot, Hourglass, type LucideIcon, Sparkles, Wrench } from 'lucide-react';
import { api, dataOf, type Schemas } from '../../api/client';
import { colorOf } from '../../ui';

export type Step = Schemas['TimelineStep'];

export const isUnfinished = ({ status }: Schemas['Run']) => ['queued', 'running', 'waiting'].includes(status);

export function useTimeline(id: string) {
  return useQuery({
    queryKey: ['timeline', id],
    queryFn: () => dataOf(api.GET('/runs/{id}/timeline', { params: { path: { id } } })),
    refetchInterval: ({ state }) => (state.data && isUnfinished(state.data.run) ? 2000 : false),
  });
}

const kinds: Record<string, { title: string; icon: LucideIcon; color: string }> = {
  model: { title: 'Thought', icon: Sparkles, color: colorOf(0) },
  tool: { title: 'Action', icon: Wrench, color: colorOf(1) },
  retrieval: { title: 'Retrieval', icon: BookOpen, color: colorOf(2) },
  stage: { title: 'Agent', icon: Bot, color: colorOf(3) },
  wait: { title: 'Wait', icon: Hourglass, color: colorOf(5) },
};

export const kindOf = ({ kind }: Step) => kinds[kind] ?? { title: 'Step', icon: CircleDot, color: colorOf(4) };
