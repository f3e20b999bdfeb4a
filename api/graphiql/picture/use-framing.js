import { useReactFlow, useViewportStore } from "@xyflow/react";
import { useEffect, useMemo, useRef } from "react";

const MARGIN = 44;
// Smaller than this the names cannot be read, and a part of the graph is of more use than the whole.
const LEAST_READABLE_ZOOM = 0.55;
const CLOSE_ZOOM = 0.8;
const MOST_ZOOM = 1.1;

/**
 * Shows the whole graph where it can be read, and else what matters now: the selection, the focus or the bases.
 * `frame` holds the drawing and the minimap.
 */
export function useFraming(frame, graph, focusId, selected) {
  const { setCenter, getViewport } = useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);
  const whole = useMemo(() => boundsOf(graph), [graph]);
  const zoomToFit = (bounds, room) => Math.min((room - MARGIN) / bounds.width, (height - MARGIN) / bounds.height);
  // A graph that fits has the minimap's room too.
  const wholeZoom = Math.min(zoomToFit(whole, frame.current?.clientWidth ?? width), MOST_ZOOM);
  const fitsWhole = wholeZoom >= LEAST_READABLE_ZOOM;
  const framed = useRef(null);
  const size = useRef(null);
  const movedByHand = useRef(false);

  function isInSight(shape) {
    const { x, y, zoom } = getViewport();
    const [left, top] = [shape.x * zoom + x, shape.y * zoom + y];
    const reach = ((shape.width ?? 2 * MARGIN) * zoom) / 2;
    return left > reach && left < width - reach && top > MARGIN && top < height - MARGIN;
  }

  useEffect(() => {
    if (!width || !height) return;
    const { zoom } = getViewport();
    const isResized = size.current !== `${width} ${height}`;
    size.current = `${width} ${height}`;
    const isReadable = framed.current && zoom >= LEAST_READABLE_ZOOM;
    const wanted = graph.boxes.filter((box) => (focusId ? box.id === focusId : box.base));
    const together = wanted.length > 0 && boundsOf({ boxes: wanted, arrows: [] });
    const fitTogether = together && zoomToFit(together, width) >= LEAST_READABLE_ZOOM;
    const focus = fitTogether ? together : (wanted[0] ?? graph.boxes[0]);
    const scale = isReadable ? zoom : CLOSE_ZOOM;
    if (fitsWhole && !movedByHand.current) {
      setCenter(whole.x, whole.y, { zoom: wholeZoom });
    } else if (framed.current !== graph || (isResized && !selected && !movedByHand.current)) {
      const fitting = fitTogether ? Math.min(scale, zoomToFit(together, width)) : scale;
      const x = keepWithin(focus.x, whole.x, whole.width, (width - MARGIN) / fitting);
      const y = keepWithin(focus.y, whole.y, whole.height, (height - MARGIN) / fitting);
      setCenter(x, y, { zoom: fitting });
    } else if (selected && !(isReadable && isInSight(selected))) {
      setCenter(selected.x, selected.y, { zoom: scale });
    }
    framed.current = graph;
  }, [graph, selected?.id, width, height]);

  // A move that the code makes has no event.
  return { needsMap: width > 0 && !fitsWhole, onMove: (event) => (movedByHand.current ||= Boolean(event)) };
}

/** The centre nearest to the wanted one that spends no room beyond the graph's edge. */
function keepWithin(wanted, centre, extent, room) {
  const slack = Math.max(0, (extent - room) / 2);
  return Math.min(centre + slack, Math.max(centre - slack, wanted));
}

function boundsOf({ boxes, arrows }) {
  const shapes = [...boxes, ...arrows];
  function span(axis, size) {
    const least = shapes.reduce((edge, shape) => Math.min(edge, shape[axis] - (shape[size] ?? 0) / 2), Infinity);
    const most = shapes.reduce((edge, shape) => Math.max(edge, shape[axis] + (shape[size] ?? 0) / 2), -Infinity);
    return { [axis]: (least + most) / 2, [size]: most - least };
  }
  return { ...span("x", "width"), ...span("y", "height") };
}
