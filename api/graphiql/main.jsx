import { DEFAULT_PLUGINS, GraphiQL } from "graphiql";
import { createRoot } from "react-dom/client";
import "./graphiql.css";
import "./page.css";
import { FIRST_TABS } from "./examples.js";
import { Pane } from "./picture/pane.jsx";
import { serverFor } from "./picture/server.js";
import { watchForGraphs } from "./picture/watching.js";
import { Activity } from "./running/activity.jsx";
import { runsInTabs } from "./running/runs.js";
import { listen, send } from "./running/transport.js";
import { useFollowing } from "./running/use-following.js";
import { useRunKey } from "./running/use-run-key.js";
import { searchPlugin } from "./search/panel.jsx";
import { RefusedLink, SignIn, SignOut, signInAtStart } from "./sign-in.jsx";
import { collections, dropStoredHeaders, storage } from "./storage.js";
import { useRewoundEditors } from "./tabs/use-rewound-editors.js";
import { useScrollingTabs } from "./tabs/use-scrolling-tabs.js";
import { onChangeElsewhere } from "./token.js";

globalThis.MonacoEnvironment = {
  getWorker(_id, label) {
    const worker = ["json", "graphql"].includes(label) ? label : "editor";
    return new Worker(new URL(`${worker}.worker.js`, import.meta.url), { type: "module" });
  },
};

const graphs = watchForGraphs({ send });
const runs = runsInTabs({ send: graphs.send, listen });
const search = searchPlugin(serverFor({ send }));
const plugins = [search, ...DEFAULT_PLUGINS.map((each) => (each.title === collections.title ? collections : each))];

function Explorer({ linkProblem }) {
  const brand = (
    <>
      Catchment <SignOut />
      {linkProblem && <RefusedLink problem={linkProblem} />}
    </>
  );
  return (
    <GraphiQL
      transport={runs.transport}
      onTabChange={runs.onTabChange}
      onSchemaChange={graphs.setSchema}
      storage={storage}
      shouldPersistHeaders={false}
      plugins={plugins}
      visiblePlugin={search}
      defaultTabs={FIRST_TABS}
      brand={brand}
    >
      <Pane />
      <Activity runs={runs} />
      <Behaviour />
    </GraphiQL>
  );
}

/** The hooks that must run inside GraphiQL. */
function Behaviour() {
  useFollowing(runs);
  useRunKey();
  useScrollingTabs();
  useRewoundEditors();
}

// A link pasted into an open page changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());

dropStoredHeaders();
const { isSignedIn, problem } = await signInAtStart();
onChangeElsewhere(() => location.reload());
const root = createRoot(document.getElementById("root"));
root.render(isSignedIn ? <Explorer linkProblem={problem} /> : <SignIn problem={problem} />);
