import columns from "./examples/columns.graphql";
import jobs from "./examples/jobs.graphql";
import plans from "./examples/plans.graphql";
import search from "./examples/search.graphql";
import systems from "./examples/systems.graphql";

export const EXAMPLES = { Search: search, Columns: columns, Systems: systems, Jobs: jobs, Plans: plans };

// Most estates have no plans, and a first tab should have something to show.
export const FIRST_TABS = [search, columns, systems, jobs].map((query) => ({ query }));
