import { useGraphiQL, usePortalContainer } from "@graphiql/react";
import { useEffect } from "react";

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
