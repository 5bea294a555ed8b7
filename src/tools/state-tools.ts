import { z } from 'zod';
import type { Tool } from '../core/tool.js';
import { defineTool } from './define-tool.js';

/** Of the variables that the gateway keeps for itself, which the model can neither read nor write. */
export const ownVariablePrefix = 'gateway:';

const isOpen = (name: string): boolean => !name.startsWith(ownVariablePrefix);

/** They count as reads, because what they change is stored together with their result: a repeat changes nothing. */
export const stateTools: readonly Tool[] = [
  defineTool({
    name: 'read_state',
    description: 'Returns the variables that are kept for this conversation.',
    effect: 'read',
    input: z.object({}),
    run: (_args, { state }) => Object.fromEntries(Object.entries(state.all()).filter(([name]) => isOpen(name))),
  }),
  defineTool({
    name: 'write_state',
    description: 'Keeps a variable for the rest of this conversation. An empty value removes it.',
    effect: 'read',
    input: z.object({
      name: z.string().min(1).max(128).refine(isOpen, 'This name is reserved'),
      value: z.unknown().describe('Text, a number or any JSON.'),
    }),
    run: ({ name, value }, { state }) => state.set(name, value === '' ? null : value),
  }),
];
