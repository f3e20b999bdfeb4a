export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A time as the reader's browser writes it. */
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** What runs a job. Its producer is often a long URL. */
export const toolOf = (job) => job.technology?.name ?? job.producer;
