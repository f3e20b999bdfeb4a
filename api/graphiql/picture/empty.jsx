import { Pages } from "../pages.jsx";
import { lineageOf } from "../search/lineage-of.js";
import { useOpenQuery } from "../tabs/use-open-query.js";

/** In place of a graph with no boxes. A job that is a step of another, such as one SQL statement, leads to that. */
export function Empty({ server, walk: { ownerType, ownerId, args } }) {
  const open = useOpenQuery();
  if (ownerType !== "Job") return <p className="picture-message">This graph is empty.</p>;

  async function loadParent() {
    const { parent } = await server.select("Job", ownerId, "parent { id name }");
    return { nodes: parent ? [parent] : [] };
  }
  return (
    <div className="picture-message">
      <p>This job has no datasets of its own{args.view && " in this view"}.</p>
      <Pages load={loadParent} empty="It is not part of another job.">
        {([parent]) => (
          <p>
            See the job that it is part of:{" "}
            <button className="link" onClick={() => open(lineageOf("Job", parent.id, args.view))}>
              {parent.name}
            </button>
          </p>
        )}
      </Pages>
    </div>
  );
}
