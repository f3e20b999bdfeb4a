/** What `failuresOf` reads of an asset. */
export const FAILURES = "health { assertions { success severity } } failedJobs: upstreamFailures(depth: 1) { id }";

const isWarning = (check) => check.severity?.toLowerCase() === "warn";

/** What has failed in the asset itself. A check of the severity `warn` only warns. */
export function failuresOf({ failedJobs, health }) {
  const unmet = health.assertions.filter((check) => !check.success);
  return { failedJobs, failedChecks: unmet.filter((check) => !isWarning(check)), warnings: unmet.filter(isWarning) };
}
