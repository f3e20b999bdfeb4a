import { CopyId } from "../copy-id.jsx";
import { lineageOf } from "../search/lineage-of.js";
import { useOpenQuery } from "../tabs/use-open-query.js";
import { counted, when } from "../words.js";
import { Health } from "./health.jsx";
import { Jobs } from "./jobs.jsx";
import "./details.css";

/** Beside the canvas: an arrow's jobs, or a box's whole name, its health and its arrows. */
export function Details({ server, view, graph, selected, onSelect, onIsolate }) {
  const open = useOpenQuery();
  const boxes = new Map(graph.boxes.map((box) => [box.id, box]));
  const [source, target] = [boxes.get(selected.source), boxes.get(selected.target)];
  const link = (box) => (
    <button className="link" title={box.name} onClick={() => onSelect(box.id)}>
      {box.title}
    </button>
  );
  const neighbours = (heading, near, far) => {
    const arrows = graph.arrows.filter((arrow) => arrow[near] === selected.id);
    const rows = arrows.map((arrow) => (
      <li key={arrow.id}>
        {link(boxes.get(arrow[far]))}
        <button className="link count" onClick={() => onSelect(arrow.id)}>
          {counted(arrow.jobCount, "job")}
        </button>
      </li>
    ));
    return (
      rows.length > 0 && (
        <>
          <h4>{heading}</h4>
          <ul className="details-neighbours">{rows}</ul>
        </>
      )
    );
  };
  return (
    <aside className="details" aria-label="Details">
      <header>
        <h3>
          {source ? link(source) : selected.title}
          {target && <> → {link(target)}</>}
        </h3>
        <button className="details-close" aria-label="Close the details" onClick={() => onSelect(null)}>
          ×
        </button>
      </header>
      {source ? (
        <>
          {selected.stale && (
            <p className="warning">
              Stale: its jobs are overdue. {selected.lastSeenAt && `Last seen ${when(selected.lastSeenAt)}`}
            </p>
          )}
          <p className="quiet">{counted(selected.jobCount, "job")}</p>
          <Jobs server={server} view={view} arrow={selected} />
        </>
      ) : (
        <>
          <p>{selected.name}</p>
          <p className="quiet">{selected.caption}</p>
          <p className="details-actions">
            {graph.isolated?.id !== selected.id && (
              <button className="link" onClick={() => onIsolate(selected.id)}>
                Show only its lineage
              </button>
            )}
            <button className="link" onClick={() => open(lineageOf(selected.type, selected.id, view))}>
              Start from here
            </button>
            <CopyId id={selected.id} />
          </p>
          {selected.healthId && <Health server={server} assetId={selected.healthId} />}
          {neighbours("Comes from", "target", "source")}
          {neighbours("Feeds", "source", "target")}
          {selected.inside?.jobCount > 0 && (
            <>
              <h4>{selected.subtitle}</h4>
              <Jobs server={server} view={view} arrow={selected.inside} />
            </>
          )}
        </>
      )}
    </aside>
  );
}
