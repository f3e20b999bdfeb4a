export const url = `${process.env.CATCHMENT_URL}/graphql`;
export const headers = { Authorization: `Bearer ${process.env.CATCHMENT_TOKEN}` };

/** Each request so far, as its method, what it carried and its status. */
export const requests = [];

export async function recordingFetch(target, options) {
  const response = await fetch(target, options);
  const sent = options.body ? JSON.parse(options.body) : Object.fromEntries(new URL(target).searchParams);
  const carried = Array.isArray(sent) ? `batch of ${sent.length}` : sent.query ? "text" : "hash";
  requests.push(`${options.method} ${carried} ${response.status}`);
  return response;
}

export function report(findings) {
  console.log(JSON.stringify(findings));
}
