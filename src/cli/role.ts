import { type ServerRole, serverRoles } from '../config/settings.js';
import { CommandError, exitCodes, type Invocation } from './command.js';

export function roleOf({ role = 'gateway' }: Invocation['values']): ServerRole {
  const known = serverRoles.find((name) => name === role.toLowerCase());
  if (!known) throw new CommandError(`--role is one of: ${serverRoles.join(', ')}.`, exitCodes.usage);
  return known;
}
