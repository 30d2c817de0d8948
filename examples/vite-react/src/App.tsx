import { useMutation } from '@tanstack/react-query';
import { SyncQueueIndicator, useCollection, useSyncStatus } from 'wasm-outbox/react';
import { addTodo, type Todo } from './todos.ts';

export function App({ ready }: { ready: Promise<void> }) {
  const { totalQueued } = useSyncStatus();
  const { records } = useCollection<Todo>('/api/todos');
  // On a first visit, a write is protected only once the worker has the page.
  const add = useMutation({ mutationFn: (title: string) => ready.then(() => addTodo(title)) });

  return (
    <main>
      <title>{totalQueued > 0 ? `To-dos (${totalQueued} unsent)` : 'To-dos'}</title>
      <h1>To-dos</h1>
      <form action={(form) => add.mutate(String(form.get('title')))}>
        <input name="title" aria-label="New to-do" required />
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
