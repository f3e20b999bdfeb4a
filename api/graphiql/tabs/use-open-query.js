import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";

/**
 * Gives a function that runs a named query in a tab. It reuses a tab only if that holds this query, or the last of its
 * name exactly as it was opened, so no edit is lost.
 */
export function useOpenQuery() {
  const { addTab, changeTab, stop, run } = useGraphiQLActions();
  const tabs = useGraphiQL((state) => state.tabs);
  const activeTabIndex = useGraphiQL((state) => state.activeTabIndex);
  const editor = useGraphiQL((state) => state.queryEditor);
  const storage = useGraphiQL((state) => state.storage);
  return (query) => {
    // It is stored because the tabs are.
    const key = `opened:${query.match(/^query (\w+)/m)[1]}`;
    const reusable = [query, storage.get(key) ?? query];
    storage.set(key, query);
    // The open tab's own copy lags behind the typing.
    const texts = tabs.map((tab, index) => (index === activeTabIndex ? editor.getValue() : tab.query));
    const index = texts.findIndex((text) => reusable.includes(text?.replaceAll("\r\n", "\n")));
    if (index < 0) addTab();
    else if (index === activeTabIndex) stop();
    else changeTab(index);
    editor.setValue(query);
    editor.setScrollPosition({ scrollLeft: 0, scrollTop: 0 });
    run();
  };
}
