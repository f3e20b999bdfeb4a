import { auditServer } from "graphql-http";
import { headers, report, url } from "./server.js";

const fetchFn = (target, options) => fetch(target, { ...options, headers: { ...options?.headers, ...headers } });
report((await auditServer({ url, fetchFn })).map(({ name, status, reason }) => ({ name, status, reason })));
