// A stand-in for your API, served by `vite preview`. It keeps the to-dos in memory.

import { json } from 'node:stream/consumers';
import type { Plugin } from 'vite';
import type { Todo } from './src/todos.ts';

export function todosApi(): Plugin {
  const todosByKey = new Map<string, Todo>();

  function create(key: string, title: string): Todo {
    // A repeated attempt has the same key, and gets the same to-do.
    const todo = todosByKey.get(key) ?? { id: todosByKey.size + 1, title };
    todosByKey.set(key, todo);
    return todo;
  }

  return {
    name: 'todos-api',
    configurePreviewServer({ middlewares }) {
      middlewares.use('/api/todos', async (request, response) => {
        const reply = (status: number, body: unknown) =>
          response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
        if (request.headers.authorization !== 'Bearer demo') return reply(401, { error: 'Sign in' });
        if (request.method !== 'POST') return reply(200, [...todosByKey.values()]);
        const body = (await json(request).catch(() => null)) as Partial<Todo> | null;
        if (typeof body?.title !== 'string' || !body.title.trim())
          return reply(422, { error: 'A to-do needs a title' });
        reply(201, create(String(request.headers['idempotency-key'] ?? crypto.randomUUID()), body.title));
      });
    },
  };
}
