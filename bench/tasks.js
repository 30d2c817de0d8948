// @ts-check
// The server's one collection with real state. It knows nothing of idempotency keys.

/** @import { Task } from './page/day.js' */
/** @import { Answer } from './server.js' */

export class Tasks {
  /** @type {Map<string, Task>} */
  #tasks = new Map();
  /** The writes that were applied. @type {{ ref: number, n: number }[]} */
  #log = [];
  /** @type {string[]} */
  #refused = [];
  #lastId = 0;

  /** @param {Task} fields */
  add(fields) {
    const task = { ...fields, id: ++this.#lastId };
    this.#tasks.set(String(task.id), task);
    return task;
  }

  /** Everything that the page needs to check a round. */
  toJSON() {
    return { tasks: [...this.#tasks.values()], log: this.#log, refused: this.#refused };
  }

  /** @param {string | undefined} id @returns {Answer} */
  read(id) {
    const found = id ? this.#tasks.get(id) : [...this.#tasks.values()];
    return { status: found ? 200 : 404, body: JSON.stringify(found ?? {}) };
  }

  /** @param {string} method @param {string | undefined} id @param {string} text @param {number} n @returns {Answer} */
  write(method, id, text, n) {
    const fields = text ? JSON.parse(text) : {};
    const old = method === 'POST' ? this.add(fields) : this.#tasks.get(id ?? '');
    if (!old || (fields.id ?? old.id) !== old.id) {
      this.#refused.push(`${method} ${id}`);
      return { status: old ? 422 : 404, body: '{}' };
    }
    this.#log.push({ ref: old.ref, n });
    if (method === 'DELETE') {
      this.#tasks.delete(String(old.id));
      return { status: 204, body: '' };
    }
    const task = { ...(method === 'PATCH' && old), ...fields, id: old.id };
    this.#tasks.set(String(task.id), task);
    return { status: method === 'POST' ? 201 : 200, body: JSON.stringify(task) };
  }
}
