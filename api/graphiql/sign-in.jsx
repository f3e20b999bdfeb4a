const STORED_TOKEN = "catchment:token";

// A link pasted into an open page changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());

/** The token from the link or from an earlier visit, if the server accepts it. */
export async function acceptedToken() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    localStorage.setItem(STORED_TOKEN, linked);
    history.replaceState(null, "", location.pathname);
  }
  const token = localStorage.getItem(STORED_TOKEN);
  if (!token) return {};
  try {
    const response = await fetch(location.pathname, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ query: "{ viewer { name } }" }),
    });
    const { errors } = await response.json();
    return errors ? { problem: errors[0].message } : { token };
  } catch (error) {
    return { problem: error.message };
  }
}

export function SignIn({ problem }) {
  function signIn(form) {
    localStorage.setItem(STORED_TOKEN, form.get("token").trim());
    location.reload();
  }
  return (
    <form className="sign-in" action={signIn}>
      <h1>Catchment</h1>
      <p>
        Paste a token. To make one, run <code>catchment token create NAME --role VIEWER</code>.
      </p>
      {problem && <p role="alert">{problem}</p>}
      <input name="token" type="password" aria-label="Token" autoFocus required />
      <button>Sign in</button>
    </form>
  );
}

export function SignOut() {
  function signOut() {
    localStorage.removeItem(STORED_TOKEN);
    location.reload();
  }
  return (
    <button className="sign-out" onClick={signOut}>
      Sign out
    </button>
  );
}
