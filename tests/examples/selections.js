// Runs queries that select different fields of one thing, each twice, and prints how many requests each pair took.
import { ApolloClient, gql, HttpLink } from "@apollo/client";
import { createCache } from "./dist/cache.js";

const asset = (selection) =>
  `assetByName(namespace: "snowflake://shop-analytics", name: "DW.CORE.FCT_ORDERS") { id ${selection} }`;
const GRAPH = ["nodes { depth asset { id } } links { jobCount }", "nodes { side } links { id } jobNodes { job { id } }"];
const SYSTEMS = ["nodes { depth }", "nodes { internalJobCount system { id } }"];
const CASES = {
  lineage: [(inner) => asset(`lineage { ${inner} }`), ...GRAPH],
  upstream: [(inner) => asset(`upstream(depth: 2) { ${inner} }`), ...GRAPH],
  job: [(inner) => asset(`writers { nodes { id lineage { ${inner} } } }`), ...GRAPH],
  column: [(inner) => asset(`columns { id upstream { ${inner} } }`), "nodes { depth }", "nodes { column { id } }"],
  system: [(inner) => asset(`system { id downstream { ${inner} } }`), ...SYSTEMS],
  systemMap: [(inner) => `systemMap { ${inner} }`, ...SYSTEMS],
  entity: [(inner) => asset(`... on Node { ... on Entity { ${inner} } }`), "name", "viewerCan"],
  health: [(inner) => asset(`health { ${inner} }`), "lastWrittenAt", "rowsWritten"],
};

const requests = {};
for (const [name, [around, ...selections]] of Object.entries(CASES)) {
  requests[name] = 0;
  const link = new HttpLink({
    uri: `${process.env.CATCHMENT_URL}/graphql`,
    headers: { Authorization: `Bearer ${process.env.CATCHMENT_TOKEN}` },
    fetch: (...request) => ++requests[name] && fetch(...request),
  });
  const client = new ApolloClient({ link, cache: createCache() });
  for (const inner of [...selections, ...selections]) await client.query({ query: gql(`{ ${around(inner)} }`) });
}
console.log(JSON.stringify(requests));
