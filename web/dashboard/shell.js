/** The frame around the pages: navigation, notices, and the host that components are given. */

import { button, fill, h } from "../components/dom.js";
import { emitter } from "../components/host.js";
import { jobsBadge } from "../components/jobs/drawer.js";
import { mounted } from "../components/live.js";
import { offerRemedies } from "../components/remedies.js";
import { addressOf, currentAddress } from "./address.js";
import { noticeArea } from "./notices.js";
import { booksPage } from "./pages/books.js";
import { catchUpPage } from "./pages/catch-up.js";
import { chatsPage } from "./pages/chats.js";
import { jobsPage, reviewsPage } from "./pages/jobs.js";
import { livingPage } from "./pages/living.js";
import { pairingPage } from "./pages/pairing.js";
import { profilesPage, settingsPage } from "./pages/settings.js";
import { storyPage } from "./pages/story.js";
import { usagePage } from "./pages/usage.js";
import { DASHBOARD_REMEDIES } from "./remedies.js";

/**
 * @import {Client} from "../components/client.js"
 * @import {Child} from "../components/dom.js"
 * @import {Host} from "../components/host.js"
 * @typedef {(host: Host, query: Record<string, string>) => Child} Page
 */

/** @type {{id: string, title: string, render: Page}[]} */
const PAGES = [
  { id: "story", title: "Story", render: storyPage },
  { id: "chats", title: "Chats", render: chatsPage },
  { id: "catch-up", title: "Catch up", render: catchUpPage },
  { id: "living", title: "Living memory", render: livingPage },
  { id: "jobs", title: "Jobs", render: jobsPage },
  { id: "reviews", title: "Reviews", render: reviewsPage },
  { id: "books", title: "Books", render: booksPage },
  { id: "usage", title: "Tokens", render: usagePage },
  { id: "profiles", title: "Profiles", render: profilesPage },
  { id: "settings", title: "Settings", render: settingsPage },
  { id: "pairing", title: "Pairing", render: pairingPage },
];

/**
 * @param {Client} client
 * @param {{version: string, workspace: string, flower_url: string | null}} service
 * @param {() => void} signOut
 */
export function shell(client, service, signOut) {
  const changes = emitter();
  const notices = noticeArea();
  /** @type {Host} */
  const host = {
    client,
    chat: () => currentAddress().query.chat ?? null,
    chatIsChosen: true,
    notify: notices.notify,
    onChange: changes.subscribe,
    changed: changes.emit,
  };
  offerRemedies(host, DASHBOARD_REMEDIES);
  const main = h("main", { class: "lw-stack", tabindex: -1 });
  const links = PAGES.map(({ id, title }) => h("a", { href: addressOf(id) }, title, id === "jobs" && jobsBadge(host)));

  function show() {
    const { page, query } = currentAddress();
    const current = PAGES.find(({ id }) => id === page) ?? PAGES[0];
    for (const [index, link] of links.entries()) link.ariaCurrent = PAGES[index] === current ? "page" : null;
    document.title = `${current.title} · Lorewright`;
    fill(main, current.render(host, query));
  }

  function navigate() {
    show();
    if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
    header.querySelector("[aria-current]")?.scrollIntoView({ inline: "center", block: "nearest" });
    scrollTo(0, 0);
  }

  function start() {
    const listening = new AbortController();
    addEventListener("hashchange", navigate, { signal: listening.signal });
    // A chat goes on in SillyTavern's tab without any job to tell of it.
    document.addEventListener("visibilitychange", () => document.hidden || host.changed(), {
      signal: listening.signal,
    });
    return () => listening.abort();
  }

  const header = h(
    "header",
    { class: "lw-sidebar" },
    h("div", { class: "lw-brand" }, h("img", { src: "web/dashboard/icon.svg", alt: "" }), "Lorewright"),
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div",
      { class: "lw-about lw-muted" },
      service.flower_url && flowerLink(client, service.flower_url),
      h("a", { href: "docs", target: "_blank" }, "API"),
      button("Sign out", () => signOut(), {
        class: "lw-quiet",
        title: `Workspace ${service.workspace}, version ${service.version}`,
      }),
    ),
  );
  show();
  return mounted(start, { class: "lw-shell" }, header, main, notices.element);
}

/**
 * A click fetches a ticket that signs the new tab in. Without one, Flower asks for the token.
 * @param {Client} client
 * @param {string} address
 */
function flowerLink(client, address) {
  const href = reachableAddress(address);
  /** @param {MouseEvent} event */
  async function signIn(event) {
    const tab = event.button < 2 && window.open(); // at once, or the browser would block it as a pop-up
    if (!tab) return;
    event.preventDefault();
    tab.opener = null;
    const url = new URL(href);
    const service = await client.get("/service").catch(() => null);
    if (service?.flower_ticket) url.searchParams.set("ticket", service.flower_ticket);
    tab.location.replace(url);
  }
  return h("a", { href, target: "_blank", onclick: signIn, onauxclick: signIn }, "Flower");
}

/**
 * The service knows Flower by a loopback address, which on a phone would mean the phone.
 * @param {string} address
 */
function reachableAddress(address) {
  const url = new URL(address);
  if (["127.0.0.1", "[::1]"].includes(url.hostname)) url.hostname = location.hostname;
  return url.href;
}
