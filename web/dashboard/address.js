/** A page's address is `#/page?name=value`, so that it can be bookmarked and Back works. */

import { h } from "../components/dom.js";

/**
 * @param {string} page
 * @param {Record<string, string | null | undefined>} [query]
 */
export function addressOf(page, query = {}) {
  const given = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#/${page}${given.size ? `?${given}` : ""}`;
}

export function currentAddress() {
  const [, page = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {import("../components/dom.js").Child} label
 * @param {Parameters<typeof addressOf>} address
 */
export function link(label, ...address) {
  const href = addressOf(...address);
  return h("a", { href, "data-key": href }, label);
}

/** @param {Parameters<typeof addressOf>} address */
export function goTo(...address) {
  location.hash = addressOf(...address);
}
