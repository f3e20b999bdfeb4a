// The responses that the page makes itself. GraphiQL shows "Connection error" for one that is not `ok`, so that means
// only that Catchment was not heard: its own errors are answers.
import { typeOf } from "./operations.js";

export const responseOf = (body) => ({ ok: true, body, timing: {}, size: {} });
export const refusal = (message) => responseOf({ errors: [{ message }] });
export const failure = (message) => ({ ...refusal(message), ok: false });

/** Says why a request has no answer and, of a mutation, what that leaves open. */
export const unanswered = (request, why) =>
  typeOf(request) === "mutation" ? `${why} The mutation may have been saved: check before you run it again.` : why;
