import { GraphiQL } from "graphiql";
import { createRoot } from "react-dom/client";
import "graphiql/style.css";
import "./page.css";
import columns from "./examples/columns.graphql";
import jobs from "./examples/jobs.graphql";
import plans from "./examples/plans.graphql";
import search from "./examples/search.graphql";
import systems from "./examples/systems.graphql";
import tables from "./examples/tables.graphql";
import { Pane } from "./picture/pane.jsx";
import { watchForGraphs } from "./picture/watching.js";
import { SignIn, SignOut, acceptedToken } from "./sign-in.jsx";
import { connect } from "./transport.js";

globalThis.MonacoEnvironment = {
  getWorker(_id, label) {
    const worker = ["json", "graphql"].includes(label) ? label : "editor";
    return new Worker(new URL(`${worker}.worker.js`, import.meta.url), { type: "module" });
  },
};

function Explorer({ token }) {
  const { transport, setSchema } = watchForGraphs(connect(token));
  const tabs = [tables, columns, systems, jobs, plans, search].map((query) => ({ query }));
  const brand = (
    <>
      Catchment <SignOut />
    </>
  );
  return (
    <GraphiQL transport={transport} onSchemaChange={setSchema} defaultTabs={tabs} brand={brand}>
      <Pane />
    </GraphiQL>
  );
}

const root = createRoot(document.getElementById("root"));
const { token, problem } = await acceptedToken();
root.render(token ? <Explorer token={token} /> : <SignIn problem={problem} />);
