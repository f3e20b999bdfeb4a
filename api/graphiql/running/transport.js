// Each outcome becomes a response. GraphiQL shows "Connection error" for one that is not `ok`, so here that means
// only that Catchment was not heard: its own errors are answers.
import { createTransport } from "@graphiql/toolkit";
import { CloseCode, createClient } from "graphql-ws";
import { storedToken } from "../token.js";

const UNREACHABLE = "No answer came. Check that the server runs and, after a mutation, whether it was saved.";
const LISTENING = "Listening. The latest event will show here.";
const PING_MILLISECONDS = 15_000;

const http = createTransport({ url: location.pathname, supportedMethods: ["POST"], enableIncrementalDelivery: false });

const responseOf = (body, ok = true) => ({ ok, body, timing: {}, size: {} });
const failure = (message) => responseOf({ errors: [{ message }] }, false);

/** The user's own headers win, so that another token can be tried. */
function headersOf(request) {
  const headers = new Headers(request.headers);
  if (!headers.has("Authorization")) headers.set("Authorization", `Bearer ${storedToken() ?? ""}`);
  return Object.fromEntries(headers);
}

/** Sends a query or a mutation. */
export async function send(request) {
  const headers = headersOf(request);
  try {
    const response = await http.send({ ...request, headers });
    // A proxy's error page has no code.
    return { ...response, ok: Boolean(response.body?.data || response.body?.errors?.[0]?.extensions?.code) };
  } catch {
    return failure(UNREACHABLE);
  }
}

/** Runs a subscription on a websocket of its own, until it ends or its signal stops it. */
export async function listen(request, { onListening, onEvent }) {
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
