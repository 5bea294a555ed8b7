import { register } from 'node:module';

register(new URL('../chaos/typescript.mjs', import.meta.url));
await import('../../src/knowledge/index/thread.ts');
