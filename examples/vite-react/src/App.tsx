import { useMutation, useQuery, useQueryClient } from '@tanstack/react-query';
import { SyncQueueIndicator, useSyncStatus } from 'wasm-outbox/react';
import { addTodo, getTodos, getUnsentTodos } from './todos.ts';

export function App({ ready }: { ready: Promise<void> }) {
  const queryClient = useQueryClient();
  const { totalQueued } = useSyncStatus();
  const todos = useQuery({ queryKey: ['todos'], queryFn: getTodos });
  const unsent = useQuery({ queryKey: ['unsent'], queryFn: getUnsentTodos });
  const add = useMutation({
    // On a first visit, a write is protected only once the worker has the page.
    mutationFn: (title: string) => ready.then(() => addTodo(title)),
    onSuccess: () => queryClient.invalidateQueries(),
  });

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
      {todos.isError && <p>The server cannot be reached. New to-dos are kept until it can.</p>}
      <ul>
        {todos.data?.map(({ id, title }) => (
          <li key={id}>{title}</li>
        ))}
        {unsent.data?.map(({ id, title }) => (
          <li key={id}>
            {title} <small>unsent</small>
          </li>
        ))}
      </ul>
      <SyncQueueIndicator />
    </main>
  );
}
