import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "package/static";

const { metafile } = await build({
  entryPoints: {
    main: "main.jsx",
    "editor.worker": "monaco-editor/editor/editor.worker.js",
    "json.worker": "monaco-editor/languages/features/json/json.worker.js",
    "graphql.worker": "monaco-graphql/esm/graphql.worker.js",
    "layout.worker": "picture/layout.worker.js",
  },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  splitting: true,
  metafile: true,
  jsx: "automatic",
  loader: { ".ttf": "file", ".graphql": "text" },
  logLevel: "warning",
});

const bundledPackages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []),
);
// Dagre comes with this one already inside it.
bundledPackages.add("node_modules/@dagrejs/graphlib");
const licences = [...bundledPackages].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|thirdpartynotices)/i.test(file))
    .map((file) => readFileSync(`${folder}/${file}`, "utf8"));
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
});

writeFileSync(`${outdir}/licences.txt`, licences.join(`\n\n${"-".repeat(78)}\n\n`));
copyFileSync("index.html", `${outdir}/index.html`);
