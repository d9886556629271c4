/** The dashboard's entry point: sign in, then show the pages. */

import { setCatalog } from "../components/catalog.js";
import { ApiError, Client } from "../components/client.js";
import { fill } from "../components/dom.js";
import { shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { forgetToken, keepToken, keptToken, SERVICE_URL, tokenInAddress } from "./token.js";

const UNAUTHORIZED = 401;

/** @param {string} token */
async function signIn(token) {
  const unconfirmed = new Client({ url: SERVICE_URL, token });
  const [service, catalog] = await Promise.all([unconfirmed.get("/service"), unconfirmed.get("/catalog")]);
  setCatalog(catalog);
  keepToken(token);
  const client = new Client({ url: SERVICE_URL, token, fetch: fetchWhileSignedIn });
  fill(document.body, shell(client, service, signOut));
}

/** @param {unknown} [reason] */
function signOut(reason) {
  forgetToken();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(document.body, signInPage(signIn, reason));
}

/** @type {typeof fetch} */
async function fetchWhileSignedIn(...request) {
  const response = await fetch(...request);
  if (response.status === UNAUTHORIZED && keptToken())
    signOut(new ApiError((await response.clone().json()).error, UNAUTHORIZED));
  return response;
}

/** @param {string | null} token */
async function start(token) {
  try {
    if (token) await signIn(token);
    else signOut();
  } catch (error) {
    fill(document.body, signInPage(signIn, error, token ?? ""));
  }
}

// A pairing link opened in a tab that already shows the dashboard changes only the fragment.
addEventListener("hashchange", () => {
  const token = tokenInAddress();
  if (token) start(token);
});
start(tokenInAddress() ?? keptToken());
