import { type ApolloCache, InMemoryCache } from "@apollo/client";
import { relayStylePagination } from "@apollo/client/utilities";

/** Every argument but those of paging tells one list from another: a filter, a direction, a view. */
function paged() {
  return relayStylePagination((args) =>
    Object.keys(args ?? {})
      .filter((name) => name !== "first" && name !== "after")
      .sort(),
  );
}

export function createCache() {
  return new InMemoryCache({
    // An id is unique across types. As the cache's key, it lets `deletedIds` be evicted as they come.
    dataIdFromObject: ({ id }) => (typeof id === "string" ? id : undefined),
    typePolicies: {
      Query: { fields: { assets: paged(), jobs: paged(), systems: paged() } },
      Asset: { fields: { links: paged() } },
      Link: { fields: { jobs: paged() } },
      // These have no id. Unless they merge, two queries for different fields of one overwrite each other.
      LineageGraph: { merge: true },
      ColumnGraph: { merge: true },
      SystemGraph: { merge: true },
      Health: { merge: true },
      Annotation: { merge: true },
      Viewer: { merge: true },
    },
  });
}

/** Lists drop what is evicted, and a watched query that cannot do without it fetches again. */
export function evict(cache: ApolloCache, deletedIds: readonly string[]) {
  for (const id of deletedIds) cache.evict({ id });
  cache.gc();
}
