// A tour of the demo estate. It leaves the lineage as it found it.
import { firstValueFrom, share } from "rxjs";
import { Canvas } from "./canvas.js";
import { findAsset, growingCatalog } from "./catalog.js";
import { connect } from "./connection.js";
import { addJob, deleteJob, Refused } from "./editing.js";

const WAREHOUSE = "snowflake://shop-analytics";

const { CATCHMENT_URL = "http://127.0.0.1:8000", CATCHMENT_TOKEN } = process.env;
if (!CATCHMENT_TOKEN) {
  console.error("Set CATCHMENT_TOKEN to the token in the link that `catchment serve --demo` prints.");
  process.exit(2);
}
const client = connect(CATCHMENT_URL, CATCHMENT_TOKEN);

const revenue = await findAsset(client, WAREHOUSE, "DW.MARTS.DAILY_REVENUE");
const facts = await findAsset(client, WAREHOUSE, "DW.CORE.FCT_ORDERS");
const refunds = await findAsset(client, WAREHOUSE, "DW.RAW.REFUNDS");

const canvas = new Canvas(client, revenue.id);
// A frontend draws here. The query is watched for as long as something is subscribed.
const drawing = canvas.graphs.subscribe();

async function report(step: string) {
  const { nodes, links } = await firstValueFrom(canvas.graphs);
  const virtual = links.filter(({ origin }) => origin === "VIRTUAL");
  const arrows = virtual.map(({ source, target }) => `, virtual ${source.label} -> ${target.label}`);
  console.log(`${step}: ${nodes.length} assets, ${links.length} links${arrows.join("")}`);
}

await report(`Opened ${revenue.label}`);
await canvas.expand({ id: facts.id, direction: "UPSTREAM" });
await report(`Expanded ${facts.label}`);

for (const search of ["DW.", "DW.MARTS."]) {
  for await (const { edges, totalCount } of growingCatalog(client, { search })) {
    console.log(`Listed ${edges.length} of ${totalCount} for "${search}"`);
  }
}

const updates = canvas.liveUpdates().pipe(share());
const listening = updates.subscribe();
console.log(`Listening to ${(await firstValueFrom(updates)).length} assets`);

// No cache can tell which graphs a new link belongs in. The canvas hears of it as it would of anyone's change.
const heard = firstValueFrom(updates);
const job = await addJob(client, { sourceId: refunds.id, targetId: revenue.id, name: "Subtract refunds" });
console.log(`Added "${job.label}"`);
await report(`Heard of ${(await heard).length} changed assets`);

// From here on nothing is fetched again: eviction alone takes the arrow off the canvas.
listening.unsubscribe();

try {
  await deleteJob(client, { id: job.id, version: 0 });
} catch (error) {
  if (!(error instanceof Refused)) throw error;
  for (const { code, field } of error.userErrors) console.log(`Refused a stale delete: ${code} at ${field?.join(".")}`);
}

const deletedIds = await deleteJob(client, job);
await report(`Deleted it and evicted ${deletedIds.length} ids`);

drawing.unsubscribe();
client.stop();
