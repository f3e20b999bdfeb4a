// Each outcome of a request becomes a response: nothing here throws.
import { createTransport } from "@graphiql/toolkit";
import { CloseCode, createClient } from "graphql-ws";
import { storedToken } from "../token.js";
import { typeOf } from "./operations.js";
import { failure, refusal, responseOf, unanswered } from "./responses.js";

const LISTENING = "Listening. The latest event will show here.";
const PING_MILLISECONDS = 15_000;

const http = createTransport({ url: location.pathname, supportedMethods: ["POST"], enableIncrementalDelivery: false });

// `crypto.randomUUID` is missing over plain HTTP, other than from localhost.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The user's own headers win, so that another token or key can be tried. */
function headersOf(request) {
  const headers = new Headers(request.headers);
  if (!headers.has("Authorization")) headers.set("Authorization", `Bearer ${storedToken() ?? ""}`);
  // A browser sends a request again, unasked, when a connection that it kept alive is dropped.
  if (typeOf(request) === "mutation" && !headers.has("Idempotency-Key")) headers.set("Idempotency-Key", newKey());
  return Object.fromEntries(headers);
}

/** A refusal if the request has a header that cannot be sent. */
function refusalOfHeaders(request) {
  for (const [name, value] of Object.entries(request.headers ?? {})) {
    try {
      new Headers().set(name, value);
    } catch {
      return refusal(`Request not sent. The header '${name}' holds a character that HTTP does not allow.`);
    }
  }
}

/** Sends a query or a mutation. */
export async function send(request) {
  const refused = refusalOfHeaders(request);
  if (refused) return refused;
  try {
    const response = await http.send({ ...request, headers: headersOf(request) });
    // Each of Catchment's errors has a code, and a proxy's error page has none.
    if (response.body?.data || response.body?.errors?.[0]?.extensions?.code) return { ...response, ok: true };
    const why = `A proxy answered in Catchment's place, with the status ${response.status}.`;
    return { ...response, ok: false, body: failure(unanswered(request, why)).body };
  } catch {
    return failure(unanswered(request, "No answer came. Check that the server runs."));
  }
}

/** Runs a subscription on a websocket of its own, until it ends or its signal stops it. */
export async function listen(request, { onListening, onEvent }) {
  const refused = refusalOfHeaders(request);
  if (refused) return refused;
  const { query, variables, operationName, signal } = request;
  let wasConnected = false;
  const client = createClient({
    url: location.origin.replace(/^http/, "ws") + location.pathname,
    connectionParams: headersOf(request),
    // Nothing is replayed, so to reconnect in silence would hide a gap.
    retryAttempts: 0,
    // A connection that died without a word is noticed only by sending on it.
    keepAlive: PING_MILLISECONDS,
  });
  client.on("connected", () => {
    wasConnected = true;
    onListening(responseOf(LISTENING));
  });
  return new Promise((resolve) => {
    const stop = client.subscribe(
      { query, variables, operationName },
      {
        next: (event) => onEvent(responseOf(event)),
        error: (cause) =>
          resolve(Array.isArray(cause) ? responseOf({ errors: cause }) : failure(whyClosed(cause, wasConnected))),
        complete: () => resolve(),
      },
    );
    signal.addEventListener("abort", stop);
  });
}

function whyClosed({ code, reason }, wasConnected) {
  if (code === CloseCode.Forbidden) {
    return "The subscription has ended: the token is revoked, has run out or may not read. Sign in with another.";
  }
  const because = reason ? ` (${reason})` : "";
  return wasConnected
    ? `The connection was lost${because}, so the subscription has ended. Run it again to listen.`
    : `No websocket could be opened${because}. Is the server up? A proxy must pass on websockets and the Host header.`;
}
