// What lies behind each type of arrow: pages of its jobs, and pages of one job's column relations.

const JOB = "id name origin producer technology { name } description code { language text }";
const RELATION = "sourceColumn targetColumn type masking description";
const NEXT = "pageInfo { hasNextPage endCursor }";
const JOBS = `jobs(first: 20, after: $after) { ${NEXT} nodes { ${JOB} } }`;

export const CONTENTS = {
  Link: {
    async jobs({ server, arrow }, after) {
      return (await server.select("Link", arrow.id, JOBS, { after: ["String", after] })).jobs;
    },
    async relations({ server, arrow, job }, after) {
      const selection = `columnRelations(jobId: $job, first: 100, after: $after) { ${NEXT} nodes { ${RELATION} } }`;
      const variables = { job: ["ID", job.id], after: ["String", after] };
      return (await server.select("Link", arrow.id, selection, variables)).columnRelations;
    },
  },

  SystemLink: {
    // By its ends, since the jobs inside a system have no arrow whose id could be asked for.
    async jobs({ server, view, arrow }, after) {
      const selection = `systemLink(sourceId: $source, targetId: $target, view: $view) { ${JOBS} }`;
      const ends = { source: ["ID!", arrow.source], target: ["ID!", arrow.target] };
      const variables = { ...ends, view: ["View", view], after: ["String", after] };
      return (await server.select("Query", null, selection, variables)).systemLink?.jobs ?? { nodes: [] };
    },
    async relations({ server, view, arrow, job }, after) {
      const end = "{ label system { id } }";
      const selection = `columnRelations(view: $view, first: 200, after: $after) {
        ${NEXT} nodes { ${RELATION} sourceAsset ${end} targetAsset ${end} } }`;
      const variables = { view: ["View", view], after: ["String", after] };
      const page = (await server.select("Job", job.id, selection, variables)).columnRelations;
      const crosses = ({ sourceAsset, targetAsset }) =>
        sourceAsset.system?.id === arrow.source && targetAsset.system?.id === arrow.target;
      return { ...page, nodes: page.nodes.filter(crosses) };
    },
  },

  ColumnRelation: {
    jobs: async ({ server, arrow }) => ({
      nodes: await Promise.all(arrow.jobs.map((job) => server.select("Job", job.id, JOB))),
    }),
    relations: async ({ arrow, job }) => ({ nodes: arrow.relations.filter((each) => each.job.id === job.id) }),
  },
};
