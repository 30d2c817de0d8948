// @ts-check
// A day's offline work on a list of tasks. Times are in milliseconds.

import { expect } from './checks.js';
import { phrase, pick, random, seed, times } from './random.js';
import { time } from './time.js';
import { loadManager, requesters } from './transports.js';

/** @typedef {{ id?: number | string, ref: number }} Task `ref` names it, whatever id the server gives it. */
/** @typedef {keyof typeof requesters} Requester */

/** The tasks as the user sees them. @type {Task[]} */
let tasks = [];
/** The numbers of each task's writes, by its `ref`. @type {Map<number, number[]>} */
const history = new Map();
let written = 0;
let lastRef = 0;
/** How many tasks the server had in the morning. */
let oldCount = 0;
/** An app edits with one method: PUT in even rounds, and PATCH in odd ones. */
let replaces = false;

const fields = Object.entries({
  title: () => phrase(5),
  text: () => phrase(10 + random(60)),
  done: () => random(2) === 0,
  priority: () => random(5),
  due: () => new Date(1.7e12 + random(2e9)).toISOString(),
});

/** @param {typeof fields} chosen */
const fill = (chosen) => Object.fromEntries(chosen.map(([name, make]) => [name, make()]));
const newTask = () => ({ ref: ++lastRef, ...fill(fields) });

/** @param {Requester} via @returns {Promise<Task[]>} */
const readTasks = async (via) => JSON.parse((await requesters[via]({ method: 'GET', url: '/api/tasks' })).text);

/** @param {Task[]} list @param {string} what */
function expectTasks(list, what) {
  /** @param {Task} task */
  const plain = (task) => JSON.stringify(Object.entries({ ...task, id: null }).sort());
  expect(list.length, tasks.length, `Tasks ${what}`);
  const due = new Set(tasks.map(plain));
  for (const task of list) expect(due.delete(plain(task)), true, `Task ${task.ref} ${what} as it was last written`);
}

/** Gives the server its tasks, and reads them as an app would. @param {number} round @param {number} count */
export async function beginDay(round, count) {
  seed(round);
  oldCount = count;
  replaces = round % 2 === 0;

  await fetch('/tasks', { method: 'PUT', body: JSON.stringify(times(count, newTask)) });
  tasks = await readTasks('fetch');
}

/** @param {Requester} via @param {string} method @param {Task} task @param {object} [body] */
async function write(via, method, task, body) {
  const n = written++;
  history.set(task.ref, [...(history.get(task.ref) ?? []), n]);
  const url = method === 'POST' ? '/api/tasks' : `/api/tasks/${task.id}`;
  const { status, text } = await requesters[via]({ n, method, url, text: body && JSON.stringify(body) });
  expect(status >= 200 && status < 300, true, `The answer to write ${n}, ${status}, is a success`);
  return text;
}

/**
 * The mean time of a write. One in 20 creates and one in 40 deletes, at any point of the day.
 * The rest are edits, in runs of one to six on one task. Half of the new tasks are edited at once.
 * @param {number} count
 * @param {Requester} via
 */
export async function workDay(count, via = 'fetch') {
  const steps = times(count, () => 'edit');
  for (const step of [
    ...times(Math.ceil(count / 20), () => 'create'),
    ...times(Math.ceil(count / 40), () => 'delete'),
  ]) {
    let place = random(count);
    while (steps[place] !== 'edit') place = random(count);
    steps[place] = step;
  }
  let [task, run] = [pick(tasks), 0];
  const total = await time(async () => {
    for (const step of steps) {
      if (step === 'create') {
        task = newTask();
        // Workbox gives no id. It sends every write in order, so the server's next id is known.
        task.id = JSON.parse(await write(via, 'POST', task, task)).id ?? task.ref;
        tasks.push(task);
        run = random(2) * (1 + random(6));
      } else if (step === 'delete') {
        await write(via, 'DELETE', pick(tasks.splice(random(tasks.length), 1)));
        run = 0;
      } else {
        if (run === 0) [task, run] = [pick(tasks), 1 + random(6)];
        run--;
        const change = fill(times(1 + random(2), () => pick(fields)));
        Object.assign(task, change);
        await (replaces ? write(via, 'PUT', task, task) : write(via, 'PATCH', task, change));
      }
    }
  });
  return total / count;
}

/**
 * The server holds what the writes give when applied in order, and got each task's writes in order.
 * Resolves with how many requests it got.
 * @param {boolean} merged Whether edits may have been merged.
 */
export async function checkDay(merged = false) {
  /** @type {{ tasks: Task[], log: { ref: number, n: number }[], refused: string[] }} */
  const server = await (await fetch('/tasks')).json();
  expect(server.refused.join(), '', 'Writes refused');
  expectTasks(server.tasks, 'on the server');
  for (const [ref, due] of history) {
    const arrived = server.log.filter((entry) => entry.ref === ref).map(({ n }) => n);
    const cancelled = ref > oldCount && arrived.length === 0; // created and deleted, as the tasks have shown
    const expected = merged || cancelled ? due.filter((n) => arrived.includes(n)) : due;
    expect(arrived.join(), expected.join(), `The writes to task ${ref}`);
  }
  return server.log.length;
}

/** The mean time to read and parse the list. @param {number} count @param {Requester} via */
export async function readTasksInTurn(count, via) {
  /** @type {Task[]} */
  let list = [];
  const total = await time(async () => {
    for (let i = 0; i < count; i++) list = await readTasks(via);
  });
  expectTasks(list, 'listed');
  return total / count;
}

/** @type {(list: (Task & { title: string })[]) => void} */
let onShown = () => {};

/** Resolves once the watcher has had the list. It stays on. */
export async function watchTasks() {
  const manager = await loadManager();
  await new Promise((resolve) => {
    onShown = resolve;
    manager.watch('/api/tasks', (/** @type {{ data: any }} */ { data }) => data && onShown(data));
  });
}

/** The mean time from an edit until the watcher has it. @param {number} count */
export async function editUntilShown(count) {
  const total = await time(async () => {
    for (const task of times(count, () => pick(tasks))) {
      const change = { title: phrase(5) };
      const shown = new Promise((resolve) => {
        onShown = (list) => list.some(({ title }) => title === change.title) && resolve(undefined);
      });
      await Promise.all([shown, write('fetch', 'PATCH', Object.assign(task, change), change)]);
    }
  });
  return total / count;
}
