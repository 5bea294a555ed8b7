import integration from './jest.integration.config.js';

// Tests that need what CI cannot have: a real model, a checkout of the A2A TCK, Node 22. Name the one to run.

export default { ...integration, roots: ['<rootDir>/test/opt-in'] };
