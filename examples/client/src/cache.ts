import { type ApolloCache, type FieldPolicy, InMemoryCache } from "@apollo/client";
import { canonicalStringify, print, relayStylePagination } from "@apollo/client/utilities";

/** Every argument but those of paging tells one list from another: a filter, a direction, a view. */
function paged() {
  return relayStylePagination((args) =>
    Object.keys(args ?? {})
      .filter((name) => name !== "first" && name !== "after")
      .sort(),
  );
}

/** A graph's nodes have no id, so two selections of them cannot be merged. Each selection keeps a graph of its own. */
const graph: FieldPolicy = {
  keyArgs: (args, { field, variables }) =>
    canonicalStringify([args, field?.selectionSet && print(field.selectionSet), variables]),
  merge: false,
};
const walks = { upstream: graph, downstream: graph, lineage: graph };

export function createCache() {
  return new InMemoryCache({
    // An id is unique across types. As the cache's key, it lets `deletedIds` be evicted as they come.
    dataIdFromObject: ({ id }) => (typeof id === "string" ? id : undefined),
    // Without these, a fragment on an interface matches nothing.
    possibleTypes: {
      Entity: ["Asset", "Column", "Job", "SystemOfRecord"],
      Node: ["Entity", "DataSource", "Impact", "Link", "MappingRule", "NameRule", "Run", "SystemLink", "Technology"],
    },
    typePolicies: {
      Query: { fields: { assets: paged(), jobs: paged(), systems: paged(), systemMap: graph } },
      Asset: { fields: { links: paged(), ...walks } },
      Column: { fields: walks },
      Job: { fields: walks },
      SystemOfRecord: { fields: walks },
      Link: { fields: { jobs: paged() } },
      // These have no id. Unless they merge, two queries for different fields of one overwrite each other.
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
