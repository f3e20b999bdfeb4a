import { useEffect, useRef, useState } from "react";
import { expand } from "./expanding.js";
import { isolate } from "./isolating.js";
import { layOut } from "./layout.js";

/** One walk's graph, laid out, and the ways to change it. `focusId` is the box that the last change was about. */
export function useGraph(server, walk) {
  const [state, setState] = useState({ busy: true });
  const work = useRef();

  /** A change is given what the changes before it have made. They queue, so that quick clicks all count. */
  function change(next) {
    const { signal } = work.current;
    work.current.queue = work.current.queue.then(async (before) => {
      setState((old) => ({ ...old, busy: true }));
      try {
        const after = { ...before, ...(await next(before)) };
        const shown = after.isolatedId ? isolate(after.whole, after.isolatedId, after.openedInIsolation) : after.whole;
        setState({ graph: await layOut(shown, signal), focusId: after.focusId });
        return after;
      } catch (error) {
        if (!signal.aborted) setState((old) => ({ ...old, busy: false, error }));
        return before;
      }
    });
  }

  useEffect(() => {
    const controller = new AbortController();
    work.current = { signal: controller.signal, queue: Promise.resolve({ opened: [], openedInIsolation: [] }) };
    change(async () => ({ whole: await server.walk(walk) }));
    return () => controller.abort();
  }, [server, walk]);

  function open(box, direction) {
    change(async (before) => {
      const opened = [...before.opened, { box, direction }];
      const whole = await expand(server, walk, before.whole, opened);
      return { whole, opened, openedInIsolation: [...before.openedInIsolation, { box, direction }], focusId: box.id };
    });
  }

  const showOnly = (id) =>
    change((before) => ({ isolatedId: id, openedInIsolation: [], focusId: id ?? before.isolatedId }));

  return { ...state, open, showOnly };
}
