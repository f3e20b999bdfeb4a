import { useGraphiQL, useGraphiQLActions, usePortalContainer } from "@graphiql/react";
import { useSyncExternalStore } from "react";
import { createPortal } from "react-dom";
import { counted } from "../words.js";
import { STATES } from "./runs.js";

/** Lists what would go unseen: subscriptions, and the runs of other tabs. It lies under the picture, of any size. */
export function Activity({ runs }) {
  const { changeTab } = useGraphiQLActions();
  const tabs = useGraphiQL((state) => state.tabs);
  const activeTabIndex = useGraphiQL((state) => state.activeTabIndex);
  const session = usePortalContainer()?.querySelector(".graphiql-sessions");
  const all = useSyncExternalStore(runs.watch, runs.all);

  const rows = tabs.flatMap((tab, index) => {
    const run = all.find((each) => each.tabId === tab.id);
    const isListening = run?.state === STATES.listening;
    if (!run || (index === activeTabIndex && !isListening)) return [];
    return (
      <li key={tab.id}>
        <button className="link" onClick={() => changeTab(index)}>
          {tab.title}
        </button>{" "}
        {run.state.words}
        {isListening && `: ${counted(run.eventCount, "event")}`}
      </li>
    );
  });
  if (rows.length === 0 || !session) return null;
  return createPortal(
    <ul className="activity" aria-label="Under way">
      {rows}
    </ul>,
    session,
  );
}
