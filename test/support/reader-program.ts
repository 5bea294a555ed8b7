// Jest puts this in the place of src/media/processing/reader-program.ts, so that the reader runs without a build.
export const program = new URL('../../src/media/processing/reader-process.ts', import.meta.url);
export const execArgv = ['--import', new URL('../chaos/typescript.mjs', import.meta.url).href];
// Other tests keep every core busy, and would starve a reader of low priority.
export const backgroundPriority = 0;
