import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { swManager } from 'wasm-outbox';
import { App } from './App.tsx';
import { TOKEN } from './todos.ts';
import './style.css';

// By default TanStack Query holds a mutation in memory while offline, where closing the tab loses it.
const queryClient = new QueryClient({ defaultOptions: { mutations: { networkMode: 'always' } } });

// The plugin registers the worker, and this call waits for it. The indicator shows a failure.
const ready = swManager.setToken(TOKEN, 'demo');

createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <App ready={ready} />
    </QueryClientProvider>
  </StrictMode>,
);
