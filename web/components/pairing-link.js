/** The link that carries a token: `http://127.0.0.1:8484/#token=…`. */

const ESCAPE = /%[2-7][0-9a-f]/gi;

/**
 * @param {string} url The service's address.
 * @param {string} token
 */
export const pairingLink = (url, token) => `${url.replace(/\/+$/, "")}/#token=${encodeURIComponent(token)}`;

/**
 * People also write links by hand, so whatever is not an escape stands for itself, even `+`, `&` and `%`.
 * @param {string} text A link, or only its fragment.
 * @returns {{address: string, token: string} | null}
 */
export function splitLink(text) {
  const [, address, token] = text.trim().match(/^([^\s#]*)#token=([ -~]+)$/) ?? [];
  return token ? { address, token: token.replace(ESCAPE, decodeURIComponent) } : null;
}
