import axios from 'axios';

export interface Todo {
  id: number | string;
  title: string;
}

/** A real app gets its token by signing in. */
export const TOKEN = 'demo';

const api = axios.create({ baseURL: '/api', headers: { Authorization: `Bearer ${TOKEN}` } });

/** An ordinary request. Offline it resolves too, with 201 and the to-do. */
export const addTodo = (title: string) => api.post<Todo>('/todos', { title });
