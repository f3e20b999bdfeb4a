import { Jobs } from "./jobs.jsx";
import { counted } from "./kinds.js";
import "./details.css";

/** Beside the canvas: an arrow's jobs, or a box's whole name and its arrows. */
export function Details({ server, view, graph, selected, onSelect, onIsolate }) {
  const boxes = new Map(graph.boxes.map((box) => [box.id, box]));
  const [source, target] = [boxes.get(selected.source), boxes.get(selected.target)];
  const link = (box) => (
    <button className="details-link" title={box.name} onClick={() => onSelect(box.id)}>
      {box.title}
    </button>
  );
  const neighbours = (heading, near, far) => {
    const arrows = graph.arrows.filter((arrow) => arrow[near] === selected.id);
    const rows = arrows.map((arrow) => (
      <li key={arrow.id}>
        {link(boxes.get(arrow[far]))}
        <button className="details-link count" onClick={() => onSelect(arrow.id)}>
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
        <Jobs server={server} view={view} arrow={selected} />
      ) : (
        <>
          <p>{selected.name}</p>
          <p className="details-quiet">{selected.caption}</p>
          {graph.isolated?.id !== selected.id && (
            <button className="details-link" onClick={() => onIsolate(selected.id)}>
              Show only its lineage
            </button>
          )}
          {neighbours("Comes from", "target", "source")}
          {neighbours("Feeds", "source", "target")}
        </>
      )}
    </aside>
  );
}
