import { defineConfig } from 'vite';

export default defineConfig({
  // Relative, so that Studio works behind any path prefix.
  base: './',
  build: {
    outDir: '../dist/studio',
    emptyOutDir: true,
    // The Content-Security-Policy allows no data: URL.
    assetsInlineLimit: 0,
    // Older targets get a rewrite of light-dark().
    cssTarget: ['chrome123', 'firefox120', 'safari17.5'],
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
});
