import { useQuery } from '@tanstack/react-query';
import { BookOpen, Bot, CircleDot, Hourglass, type LucideIcon, Sparkles, Wrench } from 'lucide-react';
import { api, dataOf, type Schemas } from '../../api/client';
import { colorOf } from '../../ui';

export type Step = Schemas['TimelineStep'];

export function useTimeline(id = '') {
  return useQuery({
    queryKey: ['timeline', id],
    queryFn: () => dataOf(api.GET('/runs/{id}/timeline', { params: { path: { id } } })),
    enabled: id !== '',
    refetchInterval: ({ state: { data } }) =>
      !data || data.run.finished_at ? false : data.run.status === 'waiting' ? 3000 : 1000,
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
