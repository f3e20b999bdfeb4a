import { useGraphiQL, useGraphiQLActions, usePortalContainer } from "@graphiql/react";
import { useEffect } from "react";

const withoutId = (query) => query?.replace(/\(id: "[^"]*"\)/, "");

/** Gives a function that runs a query in a tab. It reuses a tab that differs at most by the id, so no edit is lost. */
export function useOpenQuery() {
  const { addTab, changeTab, stop, run } = useGraphiQLActions();
  const tabs = useGraphiQL((state) => state.tabs);
  const activeTabIndex = useGraphiQL((state) => state.activeTabIndex);
  const editor = useGraphiQL((state) => state.queryEditor);
  return (query) => {
    // The open tab's own copy lags behind the typing.
    const texts = tabs.map((tab, index) => (index === activeTabIndex ? editor.getValue() : tab.query));
    const index = texts.map(withoutId).indexOf(withoutId(query));
    if (index < 0) addTab();
    else if (index === activeTabIndex) stop();
    else changeTab(index);
    editor.setValue(query);
    editor.setScrollPosition({ scrollLeft: 0, scrollTop: 0 });
    run();
  };
}

/** Keeps the open tab in sight, and lets a plain mouse wheel reach the others. */
export function useScrollingTabs() {
  const strip = usePortalContainer()?.querySelector(".graphiql-tabs");
  const { id, title } = useGraphiQL((state) => state.tabs[state.activeTabIndex]);
  useEffect(() => {
    if (!strip) return;
    const reveal = () => strip.querySelector(".graphiql-tab-active").scrollIntoView({ block: "nearest" });
    const scroll = (event) => strip.scrollBy(event.deltaY, 0);
    // It also reports once at the start.
    const observer = new ResizeObserver(reveal);
    observer.observe(strip);
    strip.addEventListener("wheel", scroll, { passive: true });
    return () => {
      observer.disconnect();
      strip.removeEventListener("wheel", scroll);
    };
  }, [strip, id, title]);
}
