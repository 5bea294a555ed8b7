export const program = new URL('reader-process.js', import.meta.url);

/** None of the gateway's own, such as a debugger's port. */
export const execArgv: string[] = [];

/** A nice value. At the lowest, 19, a busy gateway would all but stop its ingestion. */
export const backgroundPriority = 10;
