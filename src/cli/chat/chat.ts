import { suggest } from '../../config/problems.js';
import { randomHex } from '../../core/random.js';
import { CommandError, exitCodes, type Invocation } from '../command.js';
import { oneLine } from '../printable.js';
import { GatewayClient } from './client.js';
import { Conversation } from './conversation.js';
import { findTarget } from './target.js';
import { type Streams, Terminal } from './terminal.js';

const interruptedExitCode = 130;

async function chooseAgent(client: GatewayClient, wanted?: string): Promise<string> {
  const { error, message, data } = await client.agents();
  const advice = error === 'unauthorized' ? ' Set GATEWAY_API_KEY, or give a key with --key.' : '';
  if (!data) throw new CommandError(oneLine(message) + advice);
  const names = data.items.map(({ name }) => name);
  const agent = wanted ?? names[0] ?? '';
  if (names.includes(agent)) return agent;
  throw new CommandError(oneLine(`There is no agent "${agent}". ${suggest(agent, names)}`));
}

export async function run({ operands, values }: Invocation, streams: Streams = process): Promise<number> {
  const target = findTarget(values);
  const client = new GatewayClient(target, values.user);
  const agent = await chooseAgent(client, operands[0]);
  const session = values.session ?? `chat-${randomHex(12)}`;
  const terminal = new Terminal(streams);
  const conversation = new Conversation(client, terminal, { agent, session_id: session });

  let cancelling = false;
  terminal.onInterrupt(() => {
    if (!conversation.busy) return terminal.close();
    if (cancelling) process.exit(interruptedExitCode);
    cancelling = true;
    terminal.note('[Cancelling. Ctrl-C again leaves at once.]');
    // Should this fail, the run's own stream says why.
    client.cancel().catch(() => undefined);
  });

  if (terminal.interactive)
    terminal.note(`Talking to ${agent} at ${target.url}, in session ${session}. Ctrl-D leaves.`);
  try {
    for (let line; (line = await terminal.read()) !== undefined; cancelling = false) {
      // A script's later lines build on the one that failed.
      if (!(await conversation.send(line)) && !terminal.interactive) return exitCodes.failed;
    }
    if (terminal.interactive) terminal.note(`\nTo continue: agent-gateway chat ${agent} --session ${session}`);
    return exitCodes.ok;
  } finally {
    terminal.close();
  }
}
