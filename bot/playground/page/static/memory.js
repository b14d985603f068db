// What the browser keeps across reloads: drafts, their attachments, and how far each person has read.
// It is in IndexedDB because no other storage takes files.

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("playground");
opening.onupgradeneeded = () => opening.result.createObjectStore("memory", { keyPath: "key" });
const database = await done(opening);
const table = (mode) => database.transaction("memory", mode).objectStore("memory");
const values = new Map((await done(table("readonly").getAll())).map(({ key, value }) => [key, value]));

export const recall = (key) => values.get(key);

export function remember(key, value) {
  if (values.get(key) === value) return;
  values.set(key, value);
  table("readwrite").put({ key, value }).transaction.commit();
}
