import relay from "relay-runtime";
import Create from "./relay/__generated__/PlansCreateMutation.graphql.js";
import Delete from "./relay/__generated__/PlansDeleteMutation.graphql.js";
import Impact from "./relay/__generated__/PlansImpactQuery.graphql.js";
import Plans from "./relay/__generated__/PlansQuery.graphql.js";
import Restore from "./relay/__generated__/PlansRestoreMutation.graphql.js";
import { headers, report, url } from "./server.js";

async function send({ text }, variables) {
  const body = JSON.stringify({ query: text, variables });
  return (await fetch(url, { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body })).json();
}
const environment = new relay.Environment({ network: relay.Network.create(send) });
const plans = relay.createOperationDescriptor(Plans, {});
environment.retain(plans);
const connections = [(await relay.fetchQuery(environment, Plans, {}).toPromise()).assets.__id];

// What the list in the store holds after each mutation. It is never fetched again.
const lists = [];
async function mutate(mutation, variables) {
  const data = await new Promise((onCompleted, onError) =>
    relay.commitMutation(environment, { mutation, variables: { ...variables, connections }, onCompleted, onError }),
  );
  lists.push(environment.lookup(plans.fragment).data.assets.edges.map(({ node }) => node.name));
  return data;
}

const { id, impact } = (await mutate(Create, { name: "relay one" })).virtualAssetCreate.assetEdge.node;
await mutate(Create, { name: "relay two" });
await mutate(Delete, { id });
await mutate(Restore, { id });
const refetched = await send(Impact.params, { id: impact.id });
report({ lists, affected: refetched.data.node.assets.totalCount });
