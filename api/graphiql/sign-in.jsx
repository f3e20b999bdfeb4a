import { useActionState, useState } from "react";
import { send } from "./running/transport.js";
import { store, storedToken, tokenIn, tokenInLink } from "./token.js";

/** Why the server will not answer with this token; nothing if it will. */
async function problemWith(token) {
  if (/^https?:\/\//.test(token)) return "This link holds no token";
  if (!/^[ -~\xa0-\xff]+$/.test(token)) return "This is not a token";
  const { ok, body } = await send({ query: "{ viewer { name } }", headers: { Authorization: `Bearer ${token}` } });
  return ok ? body.errors?.[0].message : "The server cannot be reached";
}

/** Signs in by the link, or else by an earlier visit. A token is stored only once the server has accepted it. */
export async function signInAtStart() {
  const linked = tokenInLink(location.hash);
  history.replaceState(null, "", location.pathname);
  const linkProblem = linked && (await problemWith(linked));
  if (linked && !linkProblem) {
    store(linked);
    return { isSignedIn: true };
  }
  const stored = storedToken();
  const storedProblem = stored && (await problemWith(stored));
  return { isSignedIn: Boolean(stored && !storedProblem), problem: linkProblem || storedProblem };
}

function switchTo(token) {
  store(token);
  location.reload();
}

export function SignIn({ problem: firstProblem }) {
  const [problem, signIn] = useActionState(async (_before, form) => {
    const token = tokenIn(form.get("token"));
    return (await problemWith(token)) ?? switchTo(token);
  }, firstProblem);
  return (
    <form className="sign-in" action={signIn}>
      <h1>Catchment</h1>
      <p>Paste a token, or a link that holds one.</p>
      {problem && <p role="alert">{problem}</p>}
      <input name="token" type="password" aria-label="Token" autoFocus required />
      <button>Sign in</button>
      <p>
        To make one, run the <code>token create</code> command that <code>catchment serve</code> printed at its start:
        it names this server’s database. Put in a name of your own, and <code>VIEWER</code> as the role if you only read.
      </p>
    </form>
  );
}

export function RefusedLink({ problem }) {
  const [isRead, setRead] = useState(false);
  if (isRead) return null;
  return (
    <p className="refused-link" role="alert">
      The link did not work, so you are still signed in as before. {problem}.
      <button className="link" onClick={() => setRead(true)}>
        Close
      </button>
    </p>
  );
}

export function SignOut() {
  return (
    <button className="sign-out" onClick={() => switchTo(null)}>
      Sign out
    </button>
  );
}
