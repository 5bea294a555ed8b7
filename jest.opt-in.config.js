import integration from './jest.integration.config.js';

// Tests that need a real model, another program, or installs without a lock file. Name the one to run.

export default { ...integration, roots: ['<rootDir>/test/opt-in'] };
