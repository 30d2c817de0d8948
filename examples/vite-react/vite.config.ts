import { defineConfig } from 'vite';
import { VitePWA } from 'vite-plugin-pwa';
import { outbox } from 'wasm-outbox/vite';
import { todosApi } from './api.ts';

export default defineConfig({
  base: '/todos/',
  plugins: [
    outbox({ routes: [{ prefix: '/api/', auth: 'bearer', collections: ['todos'] }] }),
    VitePWA({
      // src/sw.ts has Workbox, for the app's own files. The outbox's plugin adds itself to it.
      strategies: 'injectManifest',
      srcDir: 'src',
      filename: 'sw.ts',
      injectManifest: { globPatterns: ['**/*.{html,js,css,svg}'] },
      manifest: { name: 'To-dos', icons: [{ src: 'icon.svg', sizes: 'any', type: 'image/svg+xml' }] },
    }),
    todosApi(),
  ],
});
