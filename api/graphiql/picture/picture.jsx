import { ReactFlowProvider } from "@xyflow/react";
import { useState } from "react";
import { createPortal } from "react-dom";
import { Canvas } from "./canvas.jsx";
import { Details } from "./details.jsx";
import { Empty } from "./empty.jsx";
import { Finder } from "./finder.jsx";
import { Notes } from "./notes.jsx";
import { useGraph } from "./use-graph.js";

/** One graph, with the details of what is selected in it. `tools` is its place in the pane's bar. */
export function Picture({ server, walk, tools }) {
  const { graph, focusId, busy, error, open, showOnly } = useGraph(server, walk);
  const [selectedId, select] = useState(null);
  const problem = error && (
    <p className={graph ? "picture-problem" : "picture-message"} role="alert">
      {error.message}
    </p>
  );
  if (!graph) return problem || <p className="picture-message">Drawing…</p>;

  const selected = [...graph.boxes, ...graph.arrows].find((each) => each.id === selectedId);
  const { view } = walk.args;
  return (
    <>
      {createPortal(
        <>
          <Notes graph={graph} walk={walk} onShowAll={() => showOnly(null)} />
          <Finder boxes={graph.boxes} onFind={select} />
        </>,
        tools,
      )}
      {problem}
      {graph.boxes.length === 0 ? (
        <Empty server={server} walk={walk} />
      ) : (
        <div
          className="picture-body"
          aria-busy={Boolean(busy)}
          onKeyDown={({ key }) => key === "Escape" && select(null)}
        >
          <ReactFlowProvider key={graph.isolated?.id}>
            <Canvas graph={graph} focusId={focusId} selected={selected} onSelect={select} onOpen={open} />
          </ReactFlowProvider>
          {selected && (
            <Details
              key={selectedId}
              server={server}
              view={view}
              graph={graph}
              selected={selected}
              onSelect={select}
              onIsolate={showOnly}
            />
          )}
        </div>
      )}
    </>
  );
}
