import { cacheExchange, Client, fetchExchange } from "@urql/core";
import { persistedExchange } from "@urql/exchange-persisted";
import { headers, recordingFetch, report, requests, url } from "./server.js";

const clientOf = (...exchanges) =>
  new Client({ url, fetchOptions: { headers }, fetch: recordingFetch, exchanges: [...exchanges, fetchExchange] });
const plain = clientOf(cacheExchange);
const persisting = clientOf(persistedExchange());

const viewers = [];
for (const client of [plain, persisting, persisting]) {
  viewers.push((await client.query("query Urql { viewer { role } }", {})).data.viewer.role);
}
const invalid = (await plain.query("{ nothing }", {})).error.graphQLErrors[0].extensions.code;
const created = await plain.mutation('mutation { virtualSystemCreate(input: {name: "urql"}) { system { name } } }', {});
report({ viewers, invalid, created: created.data.virtualSystemCreate.system.name, requests });
