// Reads and writes the outbox's IndexedDB from a page, behind the engine's back.

/** Runs in the page: gives it `withDatabase(use, version?, upgrade?)` and `committed(transaction)`. */
function equip() {
  window.databaseName = `wasm-outbox:${location.origin}/`;
  window.result = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  window.withStores = async (mode, use) => {
    const database = await window.result(indexedDB.open(window.databaseName));
    const names = [...database.objectStoreNames];
    const transaction = database.transaction(names, mode);
    const committed = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const stores = Object.fromEntries(names.map((name) => [name, transaction.objectStore(name)]));
    const [value] = await Promise.all([use(stores, database), committed]).finally(() => database.close());
    return value;
  };
}

/** Runs `run` in the page, which then has `databaseName`, `result(request)` and `withStores(mode, use)`. */
export async function inDatabase(tab, run, ...args) {
  await tab.page.evaluate(equip);
  return tab.page.evaluate(run, ...args);
}

/** The whole database as JSON. Bytes become { $bytes, as, type? }, in base64. */
export function dump(tab) {
  return inDatabase(tab, async () => {
    const encode = async (value) => {
      if (value instanceof Blob || value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
        const bytes = new Uint8Array(await new Blob([value]).arrayBuffer());
        return { $bytes: bytes.toBase64(), as: value.constructor.name, type: value.type };
      }
      if (Array.isArray(value)) return Promise.all(value.map(encode));
      if (value?.constructor !== Object) return value;
      return Object.fromEntries(await encode(Object.entries(value)));
    };
    const readStore = async (store) => {
      const [keys, values] = await Promise.all([window.result(store.getAllKeys()), window.result(store.getAll())]);
      const indexes = [...store.indexNames].map((name) => {
        const { keyPath, unique, multiEntry } = store.index(name);
        return { name, keyPath, unique, multiEntry };
      });
      const { name, keyPath, autoIncrement } = store;
      return { name, keyPath, autoIncrement, indexes, records: keys.map((key, i) => [key, values[i]]) };
    };
    return encode(
      await window.withStores('readonly', async (stores, { version }) => ({
        version,
        stores: await Promise.all(Object.values(stores).map(readStore)),
      })),
    );
  });
}

/** Creates the database that `dump` described. There must be none yet. */
export function restore(tab, dumped) {
  return inDatabase(
    tab,
    async ({ version, stores }) => {
      const decode = (value) => {
        if (Array.isArray(value)) return value.map(decode);
        if (value?.constructor !== Object) return value;
        if (!('$bytes' in value)) return Object.fromEntries(decode(Object.entries(value)));
        const bytes = Uint8Array.fromBase64(value.$bytes);
        return { Blob: new Blob([bytes], { type: value.type }), ArrayBuffer: bytes.buffer }[value.as] ?? bytes;
      };
      const request = indexedDB.open(window.databaseName, version);
      request.onupgradeneeded = () => {
        for (const { name, keyPath, autoIncrement, indexes, records } of stores) {
          const store = request.result.createObjectStore(name, { keyPath, autoIncrement });
          for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
          for (const [key, value] of decode(records)) store.put(value, keyPath === null ? key : undefined);
        }
      };
      (await window.result(request)).close();
    },
    dumped,
  );
}

/** Every record as searchable text, with its bytes decoded. */
export async function recordTexts(tab) {
  const readable = (_, value) => (value?.$bytes === undefined ? value : atob(value.$bytes));
  const { stores } = await dump(tab);
  return stores.flatMap(({ records }) => records.map((record) => JSON.stringify(record, readable)));
}
