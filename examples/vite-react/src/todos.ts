import axios from 'axios';
import { swManager } from 'wasm-outbox';

export interface Todo {
  id: number | string;
  title: string;
}

/** A real app gets its token by signing in. */
export const TOKEN = 'demo';

const api = axios.create({ baseURL: '/api', headers: { Authorization: `Bearer ${TOKEN}` } });

export async function getTodos(): Promise<Todo[]> {
  return (await api.get<Todo[]>('/todos')).data;
}

/** An ordinary request. Offline it resolves too, with 202. */
export async function addTodo(title: string): Promise<void> {
  await api.post('/todos', { title });
}

/** The outbox is the record of what is unsent, so this list outlasts a reload. */
export async function getUnsentTodos(): Promise<Todo[]> {
  const writes = await swManager.getQueuedRequests({ withBody: true });
  return writes.map(({ id, body }) => ({ id, title: JSON.parse(body as string).title }));
}
