// The token lives in the browser's storage alone, so that all its tabs are signed in and out together.
const STORED = "catchment:token";

export const storedToken = () => localStorage.getItem(STORED);

export function store(token) {
  if (token) localStorage.setItem(STORED, token);
  else localStorage.removeItem(STORED);
}

/** Calls back when another tab has changed the token, also while this one was kept in the history. */
export function onChangeElsewhere(callback) {
  const known = storedToken();
  for (const type of ["storage", "pageshow"]) addEventListener(type, () => storedToken() === known || callback());
}

export const tokenInLink = (link) => new URLSearchParams(link.match(/#(\S*)/)?.[1]).get("token");

/** The token in what was pasted: itself, a link, or an Authorization header. */
export const tokenIn = (text) => tokenInLink(text) ?? text.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
