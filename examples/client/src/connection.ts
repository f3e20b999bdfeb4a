import { ApolloClient, ApolloLink, HttpLink } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { createClient } from "graphql-ws";
import WebSocket from "ws";
import { createCache } from "./cache.js";

/** Queries and mutations go by POST, and subscriptions over a socket that is open while there are any. */
export function connect(serverUrl: string, token: string) {
  const uri = `${serverUrl.replace(/\/$/, "")}/graphql`;
  const headers = { Authorization: `Bearer ${token}` };
  const socket = createClient({
    url: uri.replace(/^http/, "ws"),
    connectionParams: headers,
    // Node 20 has no WebSocket of its own. Leave this out in a browser.
    webSocketImpl: WebSocket,
  });
  return new ApolloClient({
    cache: createCache(),
    link: ApolloLink.split(
      ({ operationType }) => operationType === "subscription",
      new GraphQLWsLink(socket),
      new HttpLink({ uri, headers }),
    ),
    // A fetch after a change must not be given the answer to one that left before the change.
    queryDeduplication: false,
  });
}
