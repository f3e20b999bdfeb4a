import { Pages } from "../pages.jsx";
import { when } from "../words.js";
import { FAILURES, failuresOf } from "./failures.js";

const SELECTION = `${FAILURES} health { lastWrittenAt overdue assertions { name column } }
  upstreamFailures { id name lastRun { endedAt error } }`;

/** When an asset was written, and what has failed in it or anywhere upstream, drawn or not. */
export function Health({ server, assetId }) {
  const load = async () => ({ nodes: [await server.select("Asset", assetId, SELECTION)] });
  return <Pages load={load}>{([asset]) => <Report asset={asset} />}</Pages>;
}

function Report({ asset }) {
  const { health, upstreamFailures } = asset;
  const { failedJobs, failedChecks, warnings } = failuresOf(asset);
  const isOwn = (job) => failedJobs.some((each) => each.id === job.id);
  const jobs = (list) =>
    list.map(({ name, lastRun }) => ({ name, note: lastRun?.endedAt && when(lastRun.endedAt), text: lastRun?.error }));
  const checks = (list) =>
    list.map(({ name, column, severity }) => ({ name, note: [column, severity].filter(Boolean).join(" · ") }));
  return (
    <>
      {health.lastWrittenAt && <p className="quiet">Last written {when(health.lastWrittenAt)}</p>}
      {health.overdue && <p className="warning">All the jobs that write it are overdue.</p>}
      <Failures heading="Failed jobs" failures={jobs(upstreamFailures.filter(isOwn))} />
      <Failures heading="Failed checks" failures={checks(failedChecks)} />
      <Failures heading="Warnings" failures={checks(warnings)} />
      <Failures heading="Failures upstream" failures={jobs(upstreamFailures.filter((job) => !isOwn(job)))} />
    </>
  );
}

function Failures({ heading, failures }) {
  if (failures.length === 0) return null;
  return (
    <>
      <h4>{heading}</h4>
      <ul className="details-failures" aria-label={heading}>
        {failures.map(({ name, note, text }, index) => (
          <li key={index}>
            {name}
            <div className="quiet">{note}</div>
            {text && <pre tabIndex={0}>{text}</pre>}
          </li>
        ))}
      </ul>
    </>
  );
}
