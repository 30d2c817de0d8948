declare const Outbox: { start(config: import('../../protocol/index.js').Config): void };
