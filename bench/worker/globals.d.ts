declare const Outbox: { start(config: import('../../web/protocol/index.js').Config): void };

declare function addEventListener<K extends 'fetch' | 'message'>(
  type: K,
  listener: (event: ServiceWorkerGlobalScopeEventMap[K]) => void,
): void;
