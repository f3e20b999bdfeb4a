const command = (...lines) => `catchment ${lines.join(" \\\n  ")}`;

/** What to do with a database that holds nothing. */
export function FirstSteps({ onDone }) {
  // With the path of a proxy, if there is one.
  const address = new URL(".", location.href).href.replace(/\/$/, "");
  return (
    <section className="first-steps" aria-label="First steps">
      <h3>There is no lineage here yet</h3>
      <p>
        Make a token by the <code>token create</code> command that the server printed at its start, but put in a new
        name, and <code>PRODUCER</code> as the role. Then give it to a pipeline’s OpenLineage transport, with this
        address:
      </p>
      <pre>{address}</pre>
      <p>Or send a dbt project:</p>
      <pre>{command("dbt target", "--namespace WAREHOUSE", `--url ${address}`, "--token TOKEN")}</pre>
      <p>Or load events that you have:</p>
      <pre>{command("import events.jsonl", "--database DATABASE")}</pre>
      <p>To look around a sample first:</p>
      <pre>{command("serve --demo --port 0")}</pre>
      <p>
        <button className="link" onClick={onDone}>
          Look again
        </button>
      </p>
    </section>
  );
}
