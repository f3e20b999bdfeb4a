import { Background, Controls, MiniMap, ReactFlow, useReactFlow } from "@xyflow/react";
import { useMemo, useRef } from "react";
import { Actions, Arrow, Box, classes } from "./shapes.jsx";
import { useFraming } from "./use-framing.js";
import "@xyflow/react/dist/style.css";
import "./canvas.css";

const NODE_TYPES = { box: Box };
const EDGE_TYPES = { arrow: Arrow };
const CENTRE = [0.5, 0.5];
const MAP_SIZE = { width: 130, height: 110 };

/** The minimap, the zoom buttons and the legend lie beside the drawing, so that they cover no box. */
export function Canvas({ graph, focusId, selected, onSelect, onOpen }) {
  const frame = useRef(null);
  const { needsMap, onMove } = useFraming(frame, graph, focusId, selected);
  const { setCenter, getZoom } = useReactFlow();
  const nodes = useMemo(() => graph.boxes.map(toNode), [graph]);
  const plainEdges = useMemo(() => toEdges(graph), [graph]);
  // Only the edges that light up are new objects, so only they are drawn again.
  const edges = useMemo(() => plainEdges.map((edge) => lit(edge, selected?.id)), [plainEdges, selected]);
  return (
    <div className="canvas" ref={frame}>
      <Actions value={{ selected, onSelect, onOpen }}>
        <ReactFlow
          className={classes({ crowded: graph.crowded, "has-selection": selected })}
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          nodeOrigin={CENTRE}
          onEdgeClick={(_event, edge) => onSelect(edge.id)}
          onPaneClick={() => onSelect(null)}
          onMove={onMove}
          minZoom={0.03}
          maxZoom={1.6}
          onlyRenderVisibleElements={graph.crowded}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          elementsSelectable={false}
          zoomOnDoubleClick={false}
          // By default it takes the space bar, which the editor needs.
          panActivationKeyCode={null}
          deleteKeyCode={null}
        >
          <Background gap={20} />
        </ReactFlow>
      </Actions>
      {needsMap && (
        <div className="canvas-map">
          <MiniMap
            pannable
            maskStrokeWidth={1.5}
            style={MAP_SIZE}
            nodeClassName={({ data }) => classes({ base: data.base, failed: data.failed })}
            onClick={(_event, { x, y }) => setCenter(x, y, { zoom: getZoom() })}
          />
        </div>
      )}
      <footer className="canvas-foot">
        <Controls showInteractive={false} orientation="horizontal" />
        <Legend graph={graph} />
      </footer>
    </div>
  );
}

function toNode(box) {
  const { id, x, y, width, height } = box;
  // With its size and handles given, a node need not be in the page for its edges to be drawn.
  const handles = [
    { type: "target", position: "left", x: 0, y: height / 2 },
    { type: "source", position: "right", x: width, y: height / 2 },
  ];
  return { id, type: "box", position: { x, y }, width, height, handles, data: box };
}

function toEdges({ boxes, arrows }) {
  const byId = new Map(boxes.map((box) => [box.id, box]));
  return arrows.map((arrow) => {
    const [from, to] = [byId.get(arrow.source), byId.get(arrow.target)];
    return {
      id: arrow.id,
      type: "arrow",
      source: from.id,
      target: to.id,
      ariaLabel: `${from.name} to ${to.name}`,
      data: { ...arrow, archived: from.archived || to.archived },
    };
  });
}

function lit(edge, selectedId) {
  return [edge.id, edge.source, edge.target].includes(selectedId) ? { ...edge, className: "lit" } : edge;
}

function Legend({ graph }) {
  return (
    <div className="picture-legend">
      <span>Real</span>
      <span className="virtual">Virtual</span>
      {graph.arrows.some((arrow) => arrow.indirect) && <span className="indirect">Indirect</span>}
      {graph.arrows.some((arrow) => arrow.stale) && <span className="stale">Stale</span>}
      Click an arrow for its jobs
    </div>
  );
}
