import { z } from 'zod';
import type { Tool } from '../core/tool.js';
import { defineTool } from './define-tool.js';

/** They count as reads, because what they change is stored together with their result: a repeat changes nothing. */
export const stateTools: readonly Tool[] = [
  defineTool({
    name: 'read_state',
    description: 'Returns the variables that are kept for this conversation.',
    effect: 'read',
    input: z.object({}),
    run: (_args, { state }) => state.all(),
  }),
  defineTool({
    name: 'write_state',
    description: 'Keeps a variable for the rest of this conversation. An empty value removes it.',
    effect: 'read',
    input: z.object({ name: z.string().min(1).max(128), value: z.unknown().describe('Text, a number or any JSON.') }),
    run: ({ name, value }, { state }) => state.set(name, value === '' ? null : value),
  }),
];
