const LINKS = "links { source { name } target { name } jobCount }";
const RELATIONS = "relations { sourceAsset { name } sourceColumn targetAsset { name } targetColumn type }";

const QUERIES = {
  Asset: (id) => `query AssetLineage {
  asset(id: ${id}) {
    id
    name
    lineage(upstreamDepth: 3, downstreamDepth: 3) {
      ${LINKS}
    }
  }
}
`,
  Column: (id) => `query ColumnLineage {
  node(id: ${id}) {
    id
    ... on Column {
      name
      upstream(depth: 10, directOnly: true) {
        ${RELATIONS}
      }
      downstream(depth: 10, directOnly: true) {
        ${RELATIONS}
      }
    }
  }
}
`,
  Job: (id) => `query JobLineage {
  job(id: ${id}) {
    id
    name
    lastRun { state endedAt error }
    lineage(upstreamDepth: 1, downstreamDepth: 1) {
      ${LINKS}
    }
  }
}
`,
  SystemOfRecord: (id) => `query SystemLineage {
  system(id: ${id}) {
    id
    name
    lineage(upstreamDepth: 3, downstreamDepth: 3) {
      ${LINKS}
    }
  }
}
`,
};

/** The query that draws an entity's lineage. */
export const lineageOf = (type, id) => QUERIES[type](JSON.stringify(id));
