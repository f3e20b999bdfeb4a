// What GraphiQL keeps in the browser outlives Sign out, and a header can hold a token. So no header is kept.
import { collectionsPlugin, localStorageAdapter } from "@graphiql/plugin-collections";
import { StorageAPI } from "@graphiql/toolkit";

const HOLDING_HEADERS = ["queries", "favorites", "tabState", "collections"].map((name) => `graphiql:${name}`);

const browser = new StorageAPI().storage;

const withoutHeaders = (json) => JSON.stringify(JSON.parse(json), (key, value) => (key === "headers" ? "" : value));

/** For the tabs, History and its favourites. */
export const storage = Object.assign(Object.create(browser), {
  setItem: (key, value) => browser.setItem(key, HOLDING_HEADERS.includes(key) ? withoutHeaders(value) : value),
});

/** Collections has a storage of its own. */
export const collections = collectionsPlugin({
  storage: {
    load: localStorageAdapter.load,
    save: (all) => localStorageAdapter.save(JSON.parse(withoutHeaders(JSON.stringify(all)))),
  },
});

/** Any GraphiQL that was served at this address may have left some. */
export function dropStoredHeaders() {
  storage.removeItem("graphiql:headers");
  for (const key of HOLDING_HEADERS.filter((key) => storage.getItem(key))) {
    try {
      storage.setItem(key, storage.getItem(key));
    } catch {
      storage.removeItem(key);
    }
  }
}
