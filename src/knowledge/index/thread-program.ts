export const program = new URL('thread.js', import.meta.url);
