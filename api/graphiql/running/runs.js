// GraphiQL follows one operation at a time, and lets go of it when its tab is left. Here a run belongs to its tab, and
// is kept until GraphiQL has shown its last response. use-following.js makes GraphiQL follow it again.
import { typeOf } from "./operations.js";
import { refusal, responseOf, unanswered } from "./responses.js";

/** A query or a mutation goes from `running` to `answered`, and a subscription through `listening` to `ended`. */
export const STATES = {
  running: { words: "is running" },
  answered: { words: "has an answer", isOver: true },
  listening: { words: "is listening" },
  ended: { words: "has stopped listening", isOver: true },
};

/** A request with this header starts nothing: it asks for the run that the open tab already has. */
export const RESUME = "Catchment-Resume";

export function runsInTabs({ send, listen }) {
  const byTab = new Map();
  const watchers = new Set();
  let openTabId;
  let snapshot = [];

  function watch(watcher) {
    watchers.add(watcher);
    return () => watchers.delete(watcher);
  }

  function publish() {
    snapshot = [...byTab.values()].map((run) => ({ ...run }));
    watchers.forEach((watcher) => watcher());
  }

  async function nextChange() {
    let unwatch;
    await new Promise((resolve) => (unwatch = watch(resolve)));
    unwatch();
  }

  function update(run, change) {
    // What comes after Stop must not replace its message.
    if (!run.state.isOver) Object.assign(run, change);
    publish();
  }

  function end(run, response) {
    update(run, { response, state: typeOf(run.request) === "subscription" ? STATES.ended : STATES.answered });
  }

  function forget(tabId) {
    byTab.get(tabId)?.controller.abort();
    byTab.delete(tabId);
    publish();
  }

  function start(request) {
    forget(openTabId);
    const run = { tabId: openTabId, request, state: STATES.running, eventCount: 0, controller: new AbortController() };
    byTab.set(openTabId, run);
    publish();
    const own = { ...request, signal: run.controller.signal };
    const outcome =
      typeOf(request) === "subscription"
        ? listen(own, {
            onListening: (response) => update(run, { response, state: STATES.listening }),
            onEvent: (response) => update(run, { response, eventCount: run.eventCount + 1 }),
          })
        : send(own);
    outcome.then(
      (last) => end(run, last ?? lastWord(run, "The server has ended the subscription.")),
      (error) => end(run, refusal(unanswered(request, error.message))),
    );
  }

  /** The run's latest response and each later one, until GraphiQL lets go by its signal. */
  async function* follow(run, signal) {
    let shown;
    while (!signal.aborted) {
      if (run.response !== shown) yield (shown = run.response);
      else if (run.state.isOver) return forget(run.tabId);
      else await nextChange();
    }
  }

  return {
    transport: {
      url: location.pathname,
      method: "POST",
      supportedMethods: ["POST"],
      send(request) {
        // Only introspection has no signal, and it belongs to no tab.
        if (!request.signal) return send(request);
        if (!request.headers?.[RESUME]) start(request);
        return follow(byTab.get(openTabId), request.signal);
      },
    },

    onTabChange({ tabs, activeTabIndex }) {
      openTabId = tabs[activeTabIndex].id;
      for (const tabId of byTab.keys()) if (!tabs.some((tab) => tab.id === tabId)) forget(tabId);
    },

    stop(tabId) {
      const run = byTab.get(tabId);
      end(run, lastWord(run, unanswered(run.request, "Stopped.")));
      run.controller.abort();
    },

    has: (tabId) => byTab.has(tabId),
    all: () => snapshot,
    watch,
  };
}

/** The latest event stays, since one stops a subscription to read it. */
const lastWord = ({ eventCount, response }, note) => responseOf(eventCount > 0 ? { note, ...response.body } : note);
