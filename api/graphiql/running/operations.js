import { getOperationAST, parse } from "graphql";

function documentOf(text) {
  try {
    return parse(text);
  } catch {
    // Nothing of it can run, and the server will say why.
    return { definitions: [] };
  }
}

/** "query", "mutation" or "subscription"; nothing if the request names no operation that can run. */
export const typeOf = ({ query, operationName }) => getOperationAST(documentOf(query), operationName)?.operation;

export const holdsOnlyQueries = (text) =>
  documentOf(text).definitions.every(({ operation }) => !operation || operation === "query");
