// The lines are short, to fit the editor in a small window.
const LINKS = ["links {", "  source { name }", "  target { name }", "  jobCount", "}"];
const RELATIONS = [
  "relations {",
  "  sourceAsset { name }",
  "  sourceColumn",
  "  targetAsset { name }",
  "  targetColumn",
  "  type",
  "}",
];

const indented = (lines) => lines.map((line) => `  ${line}`);
const block = (head, lines) => [`${head} {`, ...indented(lines), "}"];
const call = (name, args, selection) => [`${name}(`, ...indented(args), ...block(")", selection)];

const lineage = (depth, view) =>
  call("lineage", [`upstreamDepth: ${depth}`, `downstreamDepth: ${depth}`, ...view], LINKS);
const columns = (direction, view) => call(direction, ["depth: 10", "directOnly: true", ...view], RELATIONS);

const QUERIES = {
  Asset: { name: "AssetLineage", root: "asset", fields: (view) => ["name", ...lineage(3, view)] },
  Column: {
    name: "ColumnLineage",
    root: "node",
    fields: (view) => block("... on Column", ["name", ...columns("upstream", view), ...columns("downstream", view)]),
  },
  Job: {
    name: "JobLineage",
    root: "job",
    fields: (view) => ["name", "lastRun { state endedAt error }", ...lineage(1, view)],
  },
  SystemOfRecord: { name: "SystemLineage", root: "system", fields: (view) => ["name", ...lineage(3, view)] },
};

function viewArgument(view) {
  const given = Object.entries(view ?? {}).filter(([, value]) => value !== null);
  // The origin is an enum, which takes no quotes.
  const lines = given.map(([name, value]) => `${name}: ${name === "origin" ? value : JSON.stringify(value)}`);
  return lines.length > 0 ? block("view:", lines) : [];
}

/** The query that draws an entity's lineage, in a view if one is given. */
export function lineageOf(type, id, view) {
  const { name, root, fields } = QUERIES[type];
  const argument = `id: ${JSON.stringify(id)}`;
  const selection = ["id", ...fields(viewArgument(view))];
  // A column's id is long.
  const entity = type === "Column" ? call(root, [argument], selection) : block(`${root}(${argument})`, selection);
  return `${block(`query ${name}`, entity).join("\n")}\n`;
}
