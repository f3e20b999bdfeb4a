/** The graph with one more level behind the last of the opened boxes. Each is given as { box, direction }. */
export async function expand(server, walk, graph, opened) {
  const { box, direction } = opened.at(-1);
  const { view, directOnly } = walk.args;
  const step = { ownerType: box.type, ownerId: box.id, name: direction, args: { view, directOnly, depth: 1 } };
  // The step works for every graph, even a cut one. Only a canvas also knows how new boxes link to the other old ones.
  const canvas = asCanvas(walk, opened);
  const [level, whole] = await Promise.all([server.walk(step), canvas && server.walk(canvas)]);
  return { ...merge(graph, level, ...(whole ? [whole] : [])), cut: graph.cut || level.cut };
}

function asCanvas(walk, opened) {
  if (!["Asset", "SystemOfRecord"].includes(walk.ownerType)) return null;
  const { depth, expand = [], ...args } = walk.args;
  const depths = walk.name === "lineage" ? {} : { upstreamDepth: 0, downstreamDepth: 0, [`${walk.name}Depth`]: depth };
  const added = opened.map(({ box, direction }) => ({ id: box.id, direction: direction.toUpperCase() }));
  return { ...walk, name: "lineage", args: { ...args, ...depths, expand: [...expand, ...added] } };
}

function merge(graph, ...additions) {
  const boxes = new Map(graph.boxes.map((box) => [box.id, box]));
  for (const box of additions.flatMap((each) => each.boxes)) {
    const known = boxes.get(box.id) ?? { ...box, base: false };
    // One answer that holds all of a box's links is enough.
    const more = {
      upstream: known.more.upstream && box.more.upstream,
      downstream: known.more.downstream && box.more.downstream,
    };
    boxes.set(box.id, { ...known, more });
  }
  const arrows = new Map([graph, ...additions].flatMap((each) => each.arrows).map((arrow) => [arrow.id, arrow]));
  return { ...graph, boxes: [...boxes.values()], arrows: [...arrows.values()] };
}
