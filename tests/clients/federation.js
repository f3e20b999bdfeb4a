import { ApolloGateway, IntrospectAndCompose, LocalGraphQLDataSource, RemoteGraphQLDataSource } from "@apollo/gateway";
import { ApolloServer } from "@apollo/server";
import { buildSubgraphSchema } from "@apollo/subgraph";
import { parse } from "graphql";
import { headers, report, url } from "./server.js";

const KEYED = ["Asset", "Column", "Job", "SystemOfRecord"];

// A company's own subgraph, which extends Catchment's entities, refers to them, and has Relay's PageInfo too.
const company = buildSubgraphSchema({
  typeDefs: parse(`
    extend schema @link(url: "https://specs.apollo.dev/federation/v2.3", import: ["@key", "@shareable"])
    ${KEYED.map((name) => `type ${name} @key(fields: "id") { id: ID! ticket: String! }`).join("\n")}
    type PageInfo @shareable { hasNextPage: Boolean! hasPreviousPage: Boolean! startCursor: String endCursor: String }
    union Subject = ${KEYED.join(" | ")}
    type Query { subjects(ids: [ID!]!): [Subject]! ticketPages: PageInfo }
  `),
  resolvers: {
    ...Object.fromEntries(KEYED.map((name) => [name, { ticket: ({ id }) => `about ${id}` }])),
    Query: { subjects: (_, { ids }) => ids.map((id) => ({ id, __typename: id.split(":")[0] })) },
  },
});

function buildService({ name }) {
  if (name === "company") return new LocalGraphQLDataSource(company);
  const willSendRequest = ({ request }) => request.http.headers.set("Authorization", headers.Authorization);
  return new RemoteGraphQLDataSource({ url, fetcher: fetch, willSendRequest });
}
const subgraphs = ["catchment", "company"].map((name) => ({ name, url }));
const gateway = new ApolloServer({
  gateway: new ApolloGateway({ supergraphSdl: new IntrospectAndCompose({ subgraphs }), buildService }),
});

async function ask(query, variables) {
  const { data, errors } = (await gateway.executeOperation({ query, variables })).body.singleResult;
  if (errors) throw new Error(JSON.stringify(errors));
  return data;
}

const shown = "{ id name ticket }";
const { assetByName: asset } = await ask(`{
  assetByName(namespace: "snowflake://shop-analytics", name: "DW.CORE.FCT_ORDERS") {
    id name ticket system ${shown} columns ${shown} writers { nodes ${shown} }
  }
}`);
const { system, columns, writers, ...own } = asset;
const extended = [own, columns[0], writers.nodes[0], system];
const fragments = KEYED.map((name) => `... on ${name} ${shown}`).join(" ");
const { subjects } = await ask(`query($ids: [ID!]!) { subjects(ids: $ids) { ${fragments} } }`, {
  ids: extended.map(({ id }) => id),
});
const { virtualSystemCreate } = await ask(`mutation { virtualSystemCreate(input: {name: "Gateway"}) { system ${shown} } }`);
await gateway.stop();
report({ extended, subjects, created: virtualSystemCreate.system });
