export const program = new URL('reader-process.js', import.meta.url);

/** None of the gateway's own, such as a debugger's port. */
export const execArgv: string[] = [];
