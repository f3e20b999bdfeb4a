import { mark, takeMarks } from "./marking.js";
import { serverFor } from "./server.js";

/** Wraps a transport's `send`, so that a response that may hold graphs has `graphs`: a server to ask, and `find()`. */
export function watchForGraphs(transport) {
  let schema;

  function send(request) {
    const marked = schema && mark(schema, request);
    if (!marked) return transport.send(request);
    const server = serverFor(transport, schema, request.headers);
    return marked.type === "query" ? sendQuery(request, marked, server) : sendMutation(marked, server);
  }

  /** A query goes out as it was typed, and its marked twin follows when the picture wants it. */
  async function sendQuery(request, marked, server) {
    const response = await transport.send(request);
    const { query, variables } = marked.request;
    return withGraphs(response, server, async () => takeMarks(await server.ask(query, variables), marked.fields));
  }

  /** A mutation must run once, so it carries the marks itself. */
  async function sendMutation(marked, server) {
    const response = await transport.send(marked.request);
    const walks = takeMarks(response.body?.data, marked.fields);
    return withGraphs(response, server, async () => walks);
  }

  return { send, setSchema: (loaded) => (schema = loaded) };
}

function withGraphs(response, server, findWalks) {
  const data = response.body?.data;
  if (!data) return response;
  // An error leaves null where its graph would be.
  const answerTo = (walk) => walk.path.reduce((value, key) => value?.[key], data);
  const withSize = (walk) => ({ ...walk, linkCount: (answerTo(walk).links ?? answerTo(walk).relations)?.length });
  let found;
  const find = () => (found ??= findWalks().then((walks) => walks.filter(answerTo).map(withSize)));
  return { ...response, graphs: { server, find } };
}
