import { useQuery } from '@tanstack/react-query';
import { api, dataOf, type Schemas } from '../../api/client';

export type Workflow = Schemas['Workflow'];

export const parent = { title: 'Workflows', to: '/workflows' };
export const editorPath = (from?: string) => `/workflows/editor${from ? `?${new URLSearchParams({ from })}` : ''}`;

export function useWorkflows() {
  return useQuery({ queryKey: ['workflows'], queryFn: async () => (await dataOf(api.GET('/agents/workflows'))).items });
}
