// Writes the types of the operations. @graphql-codegen/cli does the same, with some 200 more packages.
import { readFileSync, writeFileSync } from "node:fs";
import { codegen } from "@graphql-codegen/core";
import * as typedDocumentNode from "@graphql-codegen/typed-document-node";
import * as typescriptOperations from "@graphql-codegen/typescript-operations";
import { parse } from "graphql";

const read = (path) => parse(readFileSync(path, "utf8"));
const filename = "src/generated.ts";

const types = await codegen({
  filename,
  schema: read("../../schema.graphql"),
  documents: [{ location: "src/operations.graphql", document: read("src/operations.graphql") }],
  pluginMap: { typescriptOperations, typedDocumentNode },
  plugins: [{ typescriptOperations: {} }, { typedDocumentNode: {} }],
  config: {
    useTypeImports: true,
    strictScalars: true,
    scalars: { DateTime: "string", BigInt: "number", JSON: "unknown" },
  },
});
writeFileSync(filename, types);
