// Preloaded into the gateway of some checks, so that its heap can be read without garbage.
process.on('SIGUSR2', () => globalThis.gc());
