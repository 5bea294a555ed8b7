import integration from './jest.integration.config.js';

export default { ...integration, roots: ['<rootDir>/test/real-model'] };
