/** Where the token comes from and where it is kept. */

import { splitLink } from "../components/pairing-link.js";

const KEY = "lorewright.token";

/** A proxy may serve the service under a prefix. */
export const SERVICE_URL = new URL(".", location.href).href;

/** Takes the token out of the address bar, so that it is not bookmarked or shown on a shared screen. */
export function tokenInAddress() {
  const token = splitLink(location.hash)?.token ?? null;
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token;
}

export const keptToken = () => localStorage.getItem(KEY);

/** @param {string} token */
export const keepToken = (token) => localStorage.setItem(KEY, token);

export const forgetToken = () => localStorage.removeItem(KEY);
