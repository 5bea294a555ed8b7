import { useQuery } from '@tanstack/react-query';
import { api, dataOf } from './client';

export function useMe() {
  const queryFn = () => dataOf(api.GET('/insights/me'));
  return useQuery({ queryKey: ['me'], queryFn, staleTime: Infinity, retryOnMount: false });
}

export function useRoles(): string[] {
  return useMe().data?.roles ?? [];
}
