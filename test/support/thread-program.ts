// Jest puts this in the place of src/knowledge/index/thread-program.ts, so that the index runs without a build.
export const program = new URL('index-thread.mjs', import.meta.url);
