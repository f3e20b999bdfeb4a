import { useState } from "react";
import { Pages } from "../pages.jsx";
import { toolOf } from "../words.js";
import { CONTENTS } from "./arrow-contents.js";

const MOST_OPEN_JOBS = 3;

export function Jobs(props) {
  return (
    <Pages load={(after) => CONTENTS[props.arrow.type].jobs(props, after)} empty="Its jobs have gone.">
      {(jobs) => jobs.map((job) => <Job key={job.id} {...props} job={job} />)}
    </Pages>
  );
}

function Job(props) {
  const { arrow, job } = props;
  const [open, setOpen] = useState(arrow.jobCount <= MOST_OPEN_JOBS);
  const isVirtual = job.origin === "VIRTUAL";
  return (
    <details className="job" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <strong>{job.name}</strong>{" "}
        <span className={isVirtual ? "virtual" : ""}>{isVirtual ? "Virtual" : toolOf(job)}</span>
      </summary>
      {open && (
        <>
          {job.description && <p>{job.description}</p>}
          {job.code && <pre tabIndex={0}>{job.code.text}</pre>}
          <Pages load={(after) => CONTENTS[arrow.type].relations(props, after)} empty="No column relations.">
            {(relations) => <Relations relations={relations} />}
          </Pages>
        </>
      )}
    </details>
  );
}

function Relations({ relations }) {
  const table = (asset) => asset?.label && <small>{asset.label}</small>;
  return (
    <table aria-label="Column relations">
      <thead>
        <tr>
          <th>From</th>
          <th>To</th>
          <th>How</th>
        </tr>
      </thead>
      <tbody>
        {relations.map((relation, index) => (
          <tr key={index} title={relation.description}>
            <td>
              {table(relation.sourceAsset)}
              {relation.sourceColumn}
            </td>
            <td>
              {table(relation.targetAsset)}
              {relation.targetColumn ?? <em>every column</em>}
            </td>
            <td>
              {relation.type?.toLowerCase().replace("_", " ") ?? "unknown"}
              {relation.masking && <small>masked</small>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
