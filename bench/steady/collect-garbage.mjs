// Preloaded into the gateway of a soak, so that its heap can be read without garbage.
process.on('SIGUSR2', () => globalThis.gc());
