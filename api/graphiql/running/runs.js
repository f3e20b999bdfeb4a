// GraphiQL follows one operation at a time, and stops it when its tab is left. Here a run belongs to its tab and goes
// on. When the tab is opened again, GraphiQL is made to run once more, and is given that run in place of a new one.
import { getOperationAST, parse } from "graphql";

export function runsInTabs({ send, listen }) {
  const runs = new Map();
  const watchers = new Set();
  let openTabId;
  let snapshot = [];

  function publish() {
    snapshot = [...runs.values()].map((run) => ({ ...run }));
    watchers.forEach((watcher) => watcher());
  }

  function update(run, change) {
    Object.assign(run, change);
    run.wake?.();
    publish();
  }

  function forget(run) {
    run.controller.abort();
    if (runs.get(run.tabId) === run) runs.delete(run.tabId);
    publish();
  }

  function start(request) {
    if (runs.has(openTabId)) forget(runs.get(openTabId));
    const run = { tabId: openTabId, controller: new AbortController(), eventCount: 0 };
    runs.set(openTabId, run);
    const own = { ...request, signal: run.controller.signal };
    const outcome = isSubscription(request)
      ? listen(own, {
          onListening: (response) => update(run, { response, isListening: true }),
          onEvent: (response) => update(run, { response, eventCount: run.eventCount + 1 }),
        })
      : send(own);
    outcome.then(
      (last) => update(run, { response: last ?? run.response, isOver: true }),
      (error) => update(run, { error, isOver: true }),
    );
    return run;
  }

  /** The run's latest response, and each later one. */
  function follow(run) {
    let shown;
    let isLeft = false;
    update(run, { isFollowed: true, isResuming: false });
    const iterator = {
      [Symbol.asyncIterator]: () => iterator,
      async next() {
        while (!isLeft && !run.isOver && run.response === shown) await new Promise((wake) => (run.wake = wake));
        if (isLeft) return { done: true };
        if (run.response !== shown) return { value: (shown = run.response) };
        forget(run);
        if (run.error) throw run.error;
        return { done: true };
      },
      async return() {
        isLeft = true;
        update(run, { isFollowed: false });
        // GraphiQL stops before it changes the tab, so only afterwards can the Stop button be told from that.
        queueMicrotask(() => openTabId === run.tabId && forget(run));
        return { done: true };
      },
    };
    return iterator;
  }

  return {
    transport: {
      url: location.pathname,
      method: "POST",
      supportedMethods: ["POST"],
      send(request) {
        // Only introspection has no signal, and it belongs to no tab.
        if (!request.signal) return send(request);
        const run = runs.get(openTabId);
        return follow(run?.isResuming ? run : start(request));
      },
    },

    onTabChange({ tabs, activeTabIndex }) {
      openTabId = tabs[activeTabIndex].id;
      for (const run of runs.values()) if (!tabs.some((tab) => tab.id === run.tabId)) forget(run);
    },

    /** Hands the open tab's run back to GraphiQL, if it was left while under way. */
    async resume(runAgain) {
      const run = runs.get(openTabId);
      if (!run || run.isFollowed) return;
      run.isResuming = true;
      await runAgain();
      run.isResuming = false;
    },

    all: () => snapshot,
    watch(watcher) {
      watchers.add(watcher);
      return () => watchers.delete(watcher);
    },
  };
}

function isSubscription({ query, operationName }) {
  try {
    return getOperationAST(parse(query), operationName)?.operation === "subscription";
  } catch {
    return false;
  }
}
