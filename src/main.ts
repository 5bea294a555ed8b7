#!/usr/bin/env node
import { run } from './cli/run.js';

const exitCode = await run(process.argv.slice(2));
// Exiting ends whatever a tool's module left open. It would also cut off output that a pipe has not taken yet.
process.stdout.write('', () => process.exit(exitCode));
