// What the person has written and not sent. It is in the browser's storage, so it outlasts a box and a reload.

const PREFIX = "draft ";

export const draftOf = (key) => JSON.parse(localStorage.getItem(PREFIX + key));
export const drafts = () =>
  Object.keys(localStorage)
    .filter((name) => name.startsWith(PREFIX))
    .sort()
    .map((name) => ({ ...JSON.parse(localStorage.getItem(name)), key: name.slice(PREFIX.length) }));

/** With no draft, the stored one is dropped. `source` is the box that need not be told. */
export function keep(key, draft, source) {
  if (draft) localStorage.setItem(PREFIX + key, JSON.stringify(draft));
  else localStorage.removeItem(PREFIX + key);
  announce(key, source);
}

export function discard(key) {
  keepFiles(key, []).finally(() => keep(key, null));
}

function announce(key, source) {
  for (const box of document.querySelectorAll(".writer")) {
    if (box.key === key && box !== source) box.restore();
  }
  dispatchEvent(new Event("drafts"));
}

addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && announce(key.slice(PREFIX.length)));

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database;
async function shelf(mode) {
  database ??= settled(
    Object.assign(indexedDB.open("drafts"), {
      onupgradeneeded: ({ target }) => target.result.createObjectStore("files"),
    }),
  );
  return (await database).transaction("files", mode).objectStore("files");
}

export const filesOf = async (key) => (await settled((await shelf("readonly")).get(key))) ?? [];

export async function keepFiles(key, files) {
  const store = await shelf("readwrite");
  await settled(files.length ? store.put(files, key) : store.delete(key));
}
