import { useGraphiQL } from "@graphiql/react";
import { formatResult } from "@graphiql/toolkit";
import { useLayoutEffect, useState } from "react";

let answerCount = 0;

/** The graphs in the answer that the open tab shows, as { id, server, walks, error }; null if it has none. */
export function useAnswer() {
  const response = useGraphiQL((state) => state.lastResponse);
  const tab = useGraphiQL((state) => state.tabs[state.activeTabIndex]);
  const [byTab, setByTab] = useState({});

  // GraphiQL keeps only the text of each tab's answer. A response belongs to the tab that is open when it comes.
  useLayoutEffect(() => {
    if (!response) return;
    const id = ++answerCount;
    const update = (change) => setByTab((all) => ({ ...all, [tab.id]: change(all[tab.id]) }));
    const settle = (found) => update((old) => (old.latest === id ? { ...old, found: { id, ...found } } : old));
    // The old picture stays until the new graphs are found, so that the page does not jump.
    update((old) => ({ latest: id, text: formatResult(response.body), found: response.graphs && old?.found }));
    response.graphs?.find().then(
      (walks) => settle({ server: response.graphs.server, walks }),
      (error) => settle({ error, walks: [] }),
    );
  }, [response]);

  const { text, found } = byTab[tab.id] ?? {};
  // The text is empty during a run, and other than ours when a request could not be sent.
  const isCurrent = !tab.response || tab.response === text;
  return isCurrent && (found?.error || found?.walks.length) ? found : null;
}
