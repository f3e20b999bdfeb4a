import { counted } from "../words.js";
import { MOST_BOXES } from "./server.js";

/** What the drawing alone does not tell: its size, its view, and whether it is whole. */
export function Notes({ graph, walk, onShowAll }) {
  const isOwnLimit = walk.args.maxNodes > MOST_BOXES;
  // A table counts once, however many of its columns are drawn.
  const failedCount = new Set(graph.boxes.filter((box) => box.failed).map((box) => box.healthId)).size;
  const staleCount = graph.arrows.filter((arrow) => arrow.stale).length;
  return (
    <div className="picture-notes" role="status">
      <span>
        {counted(graph.boxes.length, graph.noun)}, {counted(graph.arrows.length, "link")}
      </span>
      {failedCount > 0 && <span className="picture-note failed">{counted(failedCount, "failed asset")}</span>}
      {staleCount > 0 && <span className="picture-note stale">{counted(staleCount, "stale link")}</span>}
      {describe(walk.args.view ?? {}).map((note) => (
        <span key={note} className="picture-note">
          {note}
        </span>
      ))}
      {graph.isolated && (
        <button className="picture-note" onClick={onShowAll}>
          Only the lineage of {graph.isolated.title} · <u>Show all</u>
        </button>
      )}
      {graph.cut && (
        <span className="picture-note cut">
          {isOwnLimit
            ? `Cut short: the picture draws the nearest ${counted(MOST_BOXES, graph.noun)}`
            : `Cut short by maxNodes: the farthest ${graph.noun}s are missing`}
        </span>
      )}
    </div>
  );
}

function describe({ asOf, since, seenSince, origin, includeArchived, includeStale }) {
  return [
    asOf && `As of ${asOf}`,
    since && `With links ended since ${since}`,
    seenSince && `Seen since ${seenSince}`,
    origin && `Only ${origin.toLowerCase()} links`,
    includeArchived === false && "Without archived assets",
    includeStale === false && "Without stale links",
  ].filter(Boolean);
}
