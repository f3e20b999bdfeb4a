import { Handle } from "@xyflow/react";
import { createContext, use } from "react";

export const Actions = createContext();

/** The names whose values are true, as a class attribute. */
export const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

export function Box({ data: box }) {
  const { selected, onSelect, onOpen } = use(Actions);
  const { base, virtual, archived, failed, warned, overdue } = box;
  const isSelected = [selected?.id, selected?.source, selected?.target].includes(box.id);
  const opener = (direction) =>
    box.more[direction] && (
      <button
        className={`box-more ${direction}`}
        aria-label={`Expand ${direction} of ${box.name}`}
        title={`Expand ${direction}`}
        onClick={() => onOpen(box, direction)}
      >
        +
      </button>
    );
  const tags = { Base: base, Archived: archived, Failed: failed, Warning: warned, Overdue: overdue };
  return (
    <div className={classes({ box: true, base, virtual, archived, failed, selected: isSelected })}>
      <Handle type="target" position="left" isConnectable={false} />
      {opener("upstream")}
      <button className="box-text" title={`${box.name}\n${box.caption}`} onClick={() => onSelect(box.id)}>
        <strong>{box.title}</strong>
        {box.subtitle && <span className="box-subtitle">{box.subtitle}</span>}
        <span>{box.caption}</span>
      </button>
      {opener("downstream")}
      <div className="box-tags">
        {Object.keys(tags)
          .filter((tag) => tags[tag])
          .map((tag) => (
            <span key={tag} data-tag={tag}>
              {tag}
            </span>
          ))}
      </div>
      <Handle type="source" position="right" isConnectable={false} />
    </div>
  );
}

export function Arrow({ data: { line, head, x, y, jobCount, virtual, indirect, archived, stale } }) {
  return (
    <g className={classes({ arrow: true, virtual, indirect, archived, stale })}>
      <path className="arrow-reach" d={line} />
      <path className="arrow-line" d={line} />
      <path className="arrow-head" d={head} />
      <g className="arrow-badge" transform={`translate(${x} ${y})`}>
        <circle r={jobCount > 1 ? 9 : 3.5} />
        {jobCount > 1 && <text>{jobCount > 99 ? "99+" : jobCount}</text>}
      </g>
    </g>
  );
}
