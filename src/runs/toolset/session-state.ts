import { byIdentity } from '../../core/by-identity.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import { type SessionState, ToolError } from '../../core/tool.js';
import type { Attempt } from '../agents/scope.js';
import { withVariables } from '../session/turns.js';

const maxStateBytes = 32 * 1024;

/** What the calls of one attempt have set, stored or not, so that parallel calls cannot pass the limit together. */
const claimsOf = byIdentity((): { all?: Record<string, unknown> } => ({}));

/** One call's view of the session's variables. It works on copies, so a tool cannot change the record by accident. */
export class CallState implements SessionState {
  changes?: Record<string, unknown>;

  constructor(private readonly tenure: Attempt['tenure']) {}

  all(): Record<string, unknown> {
    return structuredClone(withVariables(this.tenure.session.record.state, this.changes));
  }

  get(name: string): unknown {
    const variables = this.all();
    return Object.hasOwn(variables, name) ? variables[name] : undefined;
  }

  set(name: string, value: unknown): void {
    const change = { [name]: parseJson(stringifyJson(value ?? null)) };
    const claims = claimsOf(this.tenure);
    const claimed = { ...claims.all, ...change };
    const size = Buffer.byteLength(stringifyJson(withVariables(this.tenure.session.record.state, claimed)));
    if (size > maxStateBytes && change[name] !== null) {
      throw new ToolError(`The session's variables would take more than ${maxStateBytes} bytes. Remove some first.`);
    }
    claims.all = claimed;
    this.changes = { ...this.changes, ...change };
  }
}
