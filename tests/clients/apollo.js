import { createHash } from "node:crypto";
import { ApolloClient, gql, HttpLink, InMemoryCache } from "@apollo/client";
import { BatchHttpLink } from "@apollo/client/link/batch-http";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import { headers, recordingFetch, report, requests, url } from "./server.js";

const http = { uri: url, headers, fetch: recordingFetch };
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const clientOf = (link) => new ApolloClient({ link, cache: new InMemoryCache() });
const ask = async (client, text) => (await client.query({ query: gql(text), fetchPolicy: "no-cache" })).data;

const persisting = clientOf(new PersistedQueryLink({ sha256, useGETForHashedQueries: true }).concat(new HttpLink(http)));
const viewers = [];
for (const _ of [1, 2]) viewers.push((await ask(persisting, "query Apollo { viewer { role } }")).viewer.role);
const invalid = await ask(clientOf(new HttpLink(http)), "{ nothing }").catch((error) => error.errors[0].extensions.code);

const batching = clientOf(new BatchHttpLink(http));
const batched = await Promise.all([
  ask(batching, "{ viewer { role } }"),
  batching.mutate({ mutation: gql`mutation @atomic { virtualSystemCreate(input: { name: "Apollo" }) { system { name } } }` }),
]);
report({ viewers, invalid, batched: [batched[0].viewer.role, batched[1].data.virtualSystemCreate.system.name], requests });
