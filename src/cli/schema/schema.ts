import { exitCodes } from '../command.js';
import { schemaText } from './json-schema.js';

export function run(): number {
  console.log(schemaText());
  return exitCodes.ok;
}
