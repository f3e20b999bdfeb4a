import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useEffect, useSyncExternalStore } from "react";
import { counted } from "../words.js";

/** Resumes the open tab's run, and lists what would go unseen: subscriptions, and the runs of other tabs. */
export function Activity({ runs }) {
  const { run: runAgain, changeTab } = useGraphiQLActions();
  const tabs = useGraphiQL((state) => state.tabs);
  const openTabId = useGraphiQL((state) => state.tabs[state.activeTabIndex].id);
  const all = useSyncExternalStore(runs.watch, runs.all);
  useEffect(() => void runs.resume(runAgain), [openTabId]);

  const rows = tabs.flatMap((tab, index) => {
    const run = all.find((each) => each.tabId === tab.id);
    if (!run || (run.isFollowed && !run.isListening)) return [];
    return (
      <li key={tab.id}>
        <button className="link" onClick={() => changeTab(index)}>
          {tab.title}
        </button>{" "}
        {stateOf(run)}
      </li>
    );
  });
  return (
    rows.length > 0 && (
      <ul className="activity" aria-label="Under way">
        {rows}
      </ul>
    )
  );
}

function stateOf({ isListening, isOver, eventCount }) {
  if (isListening) return isOver ? "has stopped listening" : `is listening: ${counted(eventCount, "event")}`;
  return isOver ? "has an answer" : "is running";
}
