import dagre from "@dagrejs/dagre";
import { route } from "./routes.js";

const SIZES = {
  Asset: { width: 208, height: 52 },
  Column: { width: 184, height: 68 },
  SystemOfRecord: { width: 236, height: 68 },
};
const ROW_GAP = 26;
// Past this many arrows, giving each a lane of its own makes a picture that is mostly lanes.
const CROWD = 150;

onmessage = ({ data: graph }) => {
  const crowded = graph.arrows.length > CROWD;
  const layout = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    ranksep: crowded ? 140 : 64,
    nodesep: ROW_GAP,
    edgesep: 10,
    ranker: crowded ? "tight-tree" : "network-simplex",
  });
  for (const box of graph.boxes) layout.setNode(box.id, { ...SIZES[box.type] });
  for (const { source, target } of graph.arrows) if (source !== target) layout.setEdge(source, target, {});
  dagre.layout(layout);

  const columns = Map.groupBy(
    graph.boxes.map((box) => layout.node(box.id)),
    (frame) => frame.x,
  );
  if (crowded) columns.forEach(closeUp);
  const lanes = ({ source, target }) =>
    crowded || source === target ? [] : layout.edge(source, target).points.filter((point) => columns.has(point.x));
  const frame = (id) => {
    const { x, y, width, height } = layout.node(id);
    return { x, y, width, height };
  };
  postMessage({
    ...graph,
    crowded,
    boxes: graph.boxes.map((box) => ({ ...box, ...frame(box.id) })),
    arrows: graph.arrows.map((arrow) => ({
      ...arrow,
      ...route(frame(arrow.source), frame(arrow.target), lanes(arrow)),
    })),
  });
};

/** Stacks a column's boxes in their order, with no lanes between them. */
function closeUp(column) {
  column.sort((a, b) => a.y - b.y);
  column.forEach((frame, row) => (frame.y = (row - column.length / 2) * (frame.height + ROW_GAP)));
}
