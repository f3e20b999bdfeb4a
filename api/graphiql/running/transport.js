import { createTransport } from "@graphiql/toolkit";
import { createClient } from "graphql-ws";

/** Queries and mutations go by POST, and subscriptions over a websocket that opens when the first one runs. */
export function connect(token) {
  const headers = { Authorization: `Bearer ${token}` };
  const socketUrl = location.origin.replace(/^http/, "ws") + location.pathname;
  return createTransport({
    url: location.pathname,
    headers,
    supportedMethods: ["POST"],
    enableIncrementalDelivery: false,
    subscriptionClient: createClient({ url: socketUrl, connectionParams: headers, lazy: true }),
  });
}
