import { useMutation } from '@tanstack/react-query';
import { useRef } from 'react';
import { SyncQueueIndicator, useCollection, useSyncStatus } from 'wasm-outbox/react';
import { addTodo, type Todo } from './todos.ts';

export function App({ ready }: { ready: Promise<void> }) {
  const { totalQueued } = useSyncStatus();
  const { records } = useCollection<Todo>('/api/todos');
  // On a first visit, a write is protected only once the worker has the page.
  const add = useMutation({ mutationFn: (title: string) => ready.then(() => addTodo(title)) });
  const input = useRef<HTMLInputElement>(null);

  // The field is emptied at once, so a double click adds one to-do, and what is typed next is kept.
  function submit(event: { preventDefault(): void }) {
    event.preventDefault();
    if (!input.current) return;
    const title = input.current.value.trim();
    input.current.value = '';
    input.current.focus();
    if (title) add.mutate(title);
  }

  return (
    <main>
      <title>{totalQueued > 0 ? `To-dos (${totalQueued} unsent)` : 'To-dos'}</title>
      <h1>To-dos</h1>
      <form onSubmit={submit}>
        <input ref={input} aria-label="New to-do" />
        <button type="submit">Add</button>
      </form>
      {add.isError && (
        <p role="alert">
          “{add.variables}” was not saved: {add.error.message}
        </p>
      )}
      <ul>
        {records.map(({ id, temporaryId, record, state }) => (
          <li key={temporaryId ?? id}>
            {record.title}
            {state !== 'synced' && <small> unsent</small>}
          </li>
        ))}
      </ul>
      <SyncQueueIndicator />
    </main>
  );
}
