import { defineConfig } from 'vite';
import { VitePWA } from 'vite-plugin-pwa';
import { todosApi } from './api.ts';

export default defineConfig({
  base: '/todos/',
  plugins: [
    VitePWA({
      // src/sw.ts is ours, so that Workbox and the outbox can share it.
      strategies: 'injectManifest',
      srcDir: 'src',
      filename: 'sw.ts',
      // The outbox caches its own module, so the precache leaves .wasm out.
      injectManifest: { globPatterns: ['**/*.{html,js,css,svg}'] },
      manifest: { name: 'To-dos', icons: [{ src: 'icon.svg', sizes: 'any', type: 'image/svg+xml' }] },
    }),
    todosApi(),
  ],
});
