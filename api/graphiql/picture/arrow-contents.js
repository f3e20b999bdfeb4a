// What lies behind each type of arrow: pages of its jobs, and pages of one job's column relations.

const JOB = "id name origin producer description code { language text }";
const RELATION = "sourceColumn targetColumn type masking description";
const NEXT = "pageInfo { hasNextPage endCursor }";

async function jobsOfLink({ server, arrow }, after) {
  const selection = `jobs(first: 20, after: $after) { ${NEXT} nodes { ${JOB} } }`;
  return (await server.select(arrow.type, arrow.id, selection, { after: ["String", after] })).jobs;
}

export const CONTENTS = {
  Link: {
    jobs: jobsOfLink,
    async relations({ server, arrow, job }, after) {
      const selection = `columnRelations(jobId: $job, first: 100, after: $after) { ${NEXT} nodes { ${RELATION} } }`;
      const variables = { job: ["ID", job.id], after: ["String", after] };
      return (await server.select("Link", arrow.id, selection, variables)).columnRelations;
    },
  },

  SystemLink: {
    jobs: jobsOfLink,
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
