import type { Command } from './command.js';
import { commands } from './commands.js';

type Row = readonly [name: string, meaning: string];

const helpRow: Row = ['-h, --help', 'Show this help'];

function table(heading: string, rows: readonly Row[]): string {
  const width = Math.max(...rows.map(([name]) => name.length));
  return [heading, ...rows.map(([name, meaning]) => `  ${name.padEnd(width)}  ${meaning}`)].join('\n');
}

export function usageOf(name: string, { operands = [], options }: Command): string {
  return ['Usage: agent-gateway', name, ...operands, ...(options ? ['[options]'] : [])].join(' ');
}

export function commandHelp(name: string, command: Command): string {
  const options = Object.entries(command.options ?? {}).map(([option, { value, description }]): Row => [
    value ? `--${option} <${value}>` : `--${option}`,
    description,
  ]);
  return [usageOf(name, command), `${command.summary}.`, table('Options:', [...options, helpRow])].join('\n\n');
}

export function overview(): string {
  const summaries = Object.entries(commands).map(([name, { summary }]): Row => [name, summary]);
  return [
    'Usage: agent-gateway [command] [options]',
    table('Commands:', summaries),
    table('Options:', [helpRow, ['-v, --version', 'Show the version']]),
    'Settings come from the environment, ./.env and ./gateway.yaml (or GATEWAY_CONFIG).\n' +
      "For a command's options: agent-gateway <command> --help",
  ].join('\n\n');
}
