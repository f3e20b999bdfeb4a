import { useGraphiQL } from "@graphiql/react";
import { useEffect } from "react";

/** The tabs share their editors, which would keep one tab's scroll for the next. */
export function useRewoundEditors() {
  const tabId = useGraphiQL((state) => state.tabs[state.activeTabIndex].id);
  const editors = useGraphiQL((all) => [all.queryEditor, all.variableEditor, all.headerEditor, all.responseEditor]);
  useEffect(() => {
    for (const editor of editors) editor?.setScrollPosition({ scrollLeft: 0, scrollTop: 0 });
  }, [tabId]);
}
