import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useEffect, useRef } from "react";
import { RESUME } from "./runs.js";

const holding = (json) => ({ getValue: () => JSON.stringify(json) });

/** Keeps GraphiQL following the open tab's run, so that its last response is always shown. */
export function useFollowing(runs) {
  const { run, setEditor } = useGraphiQLActions();
  const editors = useGraphiQL(({ variableEditor, headerEditor }) => ({ variableEditor, headerEditor }));
  const tabId = useGraphiQL((state) => state.tabs[state.activeTabIndex].id);
  const isFollowing = useGraphiQL((state) => Boolean(state.subscription));
  const previousTabId = useRef(tabId);

  useEffect(() => {
    const isSameTab = previousTabId.current === tabId;
    previousTabId.current = tabId;
    if (isFollowing || !runs.has(tabId)) return;
    // GraphiQL lets go of a run for two reasons: its tab was left, or Stop.
    if (isSameTab) runs.stop(tabId);
    // Only `run` makes GraphiQL follow, and it refuses invalid JSON in these two editors. So it reads stand-ins.
    setEditor({ variableEditor: holding({}), headerEditor: holding({ [RESUME]: true }) });
    run();
    setEditor(editors);
  }, [tabId, isFollowing]);
}
