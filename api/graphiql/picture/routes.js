// Keeps an arrow that closes a cycle off the one that it answers.
const RETURN_OFFSET = 15;
const HEAD = 8;

/** The SVG paths of an arrow's line and head, and the point for its badge. Frames are given by their centres. */
export function route(source, target, lanes) {
  if (source.x === target.x && source.y === target.y) return loop(source);
  const heading = target.x > source.x ? 1 : -1;
  const half = (heading * source.width) / 2;
  const offset = heading > 0 ? 0 : RETURN_OFFSET;
  const tip = { x: target.x - half, y: target.y + offset };
  const points = [
    { x: source.x + half, y: source.y + offset },
    ...lanes.flatMap(({ x, y }) => [
      { x: x - half, y },
      { x: x + half, y },
    ]),
    { x: tip.x - heading * HEAD, y: tip.y },
  ];
  const curves = points.slice(1).map((to, index) => {
    const from = points[index];
    const middle = (from.x + to.x) / 2;
    return `C${middle},${from.y} ${middle},${to.y} ${to.x},${to.y}`;
  });
  const [before, after] = points.slice(points.length / 2 - 1);
  return {
    line: `M${points[0].x},${points[0].y} ${curves.join(" ")}`,
    head: `M${tip.x},${tip.y} l${-heading * HEAD},-4 v8 z`,
    x: (before.x + after.x) / 2,
    y: (before.y + after.y) / 2,
  };
}

/** Out of the top of a box and back into it. */
function loop(box) {
  const x = box.x + box.width / 2 - 44;
  const top = box.y - box.height / 2;
  return {
    line: `M${x + 24},${top} v-8 q0,-7 -7,-7 h-34 q-7,0 -7,7`,
    head: `M${x - 24},${top} l-4,${-HEAD} h8 z`,
    x,
    y: top - 15,
  };
}
