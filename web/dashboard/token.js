/** Where the token comes from and where it is kept. */

const KEY = "lorewright.token";

/** A proxy may serve the service under a prefix. */
export const SERVICE_URL = new URL(".", location.href).href;

/**
 * The token in a pairing link, if the text is one.
 * @param {string} text
 */
export function tokenInLink(text) {
  const token = /#token=(.+)$/.exec(text.trim())?.[1];
  return token ? new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") : null;
}

/** Takes the token out of the address bar, so that it is not bookmarked or shown on a shared screen. */
export function tokenInAddress() {
  const token = tokenInLink(location.hash);
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token;
}

/** @param {string} token */
export const pairingLink = (token) => `${SERVICE_URL}#token=${encodeURIComponent(token)}`;

export const keptToken = () => localStorage.getItem(KEY);

/** @param {string} token */
export const keepToken = (token) => localStorage.setItem(KEY, token);

export const forgetToken = () => localStorage.removeItem(KEY);
