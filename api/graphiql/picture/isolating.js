const ENDS = { downstream: ["source", "target"], upstream: ["target", "source"] };

/** Only what feeds one box and what it feeds, however far away, and what lies behind the boxes opened since. */
export function isolate(graph, id, opened) {
  const kept = new Set([
    ...reach(graph, id, "upstream"),
    ...reach(graph, id, "downstream"),
    ...opened.flatMap(({ box, direction }) => [...reach(graph, box.id, direction)]),
  ]);
  return {
    ...graph,
    isolated: graph.boxes.find((box) => box.id === id),
    boxes: graph.boxes.filter((box) => kept.has(box.id)),
    arrows: graph.arrows.filter((arrow) => kept.has(arrow.source) && kept.has(arrow.target)),
  };
}

function reach(graph, start, direction) {
  const [near, far] = ENDS[direction];
  const leaving = Map.groupBy(graph.arrows, (arrow) => arrow[near]);
  const reached = new Set([start]);
  // A set's iterator also visits what is added on the way.
  for (const id of reached) for (const arrow of leaving.get(id) ?? []) reached.add(arrow[far]);
  return reached;
}
