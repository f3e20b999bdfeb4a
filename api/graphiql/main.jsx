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
import { useRunKey } from "./running/use-run-key.js";
import { searchPlugin } from "./search/panel.jsx";
import { RefusedLink, SignIn, SignOut, signInAtStart } from "./sign-in.jsx";
import { useScrollingTabs } from "./tabs.js";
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
      plugins={[search, ...DEFAULT_PLUGINS]}
      visiblePlugin={search}
      defaultTabs={FIRST_TABS}
      brand={brand}
    >
      <GraphiQL.Footer>
        <Activity runs={runs} />
      </GraphiQL.Footer>
      <Pane />
      <KeysAndWheel />
    </GraphiQL>
  );
}

function KeysAndWheel() {
  useRunKey();
  useScrollingTabs();
}

// A link pasted into an open page changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());

const { isSignedIn, problem } = await signInAtStart();
onChangeElsewhere(() => location.reload());
const root = createRoot(document.getElementById("root"));
root.render(isSignedIn ? <Explorer linkProblem={problem} /> : <SignIn problem={problem} />);
