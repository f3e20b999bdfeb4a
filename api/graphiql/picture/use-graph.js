import { useEffect, useRef, useState } from "react";
import { expand } from "./expanding.js";
import { layOut } from "./layout.js";

/** One walk's graph, laid out, and `open(box, direction)` to add to it. */
export function useGraph(server, walk) {
  const [state, setState] = useState({ busy: true });
  const session = useRef();

  /** Changes wait for each other, so that quick clicks all count. */
  function change(next) {
    const current = session.current;
    const { signal } = current.controller;
    current.queue = current.queue.then(async () => {
      setState((old) => ({ ...old, busy: true }));
      try {
        current.graph = await layOut(await next(current), signal);
        setState({ graph: current.graph, lastOpened: current.opened.at(-1)?.box.id });
      } catch (error) {
        if (!signal.aborted) setState((old) => ({ ...old, busy: false, error }));
      }
    });
  }

  useEffect(() => {
    const controller = new AbortController();
    session.current = { controller, queue: Promise.resolve(), opened: [] };
    change(() => server.walk(walk));
    return () => controller.abort();
  }, [server, walk]);

  function open(box, direction) {
    change(({ graph, opened }) => {
      opened.push({ box, direction });
      return expand(server, walk, graph, opened);
    });
  }

  return { ...state, open };
}
