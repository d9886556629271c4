/** Where the pairing link is pasted. Once paired it offers the dashboard, and never shows the token. */

import { confirmDialog } from "../../components/dialog.js";
import { action, busy, field, h } from "../../components/dom.js";
import { mounted } from "../../components/live.js";
import { pairingLink } from "../../components/pairing-link.js";
import { pluginDashboardLink, pluginPairing } from "../pairing/plugin.js";
import { isLoopback } from "../pairing/route.js";
import { session } from "../session.js";

const NEED_A_LINK = new Set(["wrong_token", "unauthorized", "loopback_address", "mixed_content"]);

export function pairingForm() {
  const link = h("input", { type: "text", inputmode: "url", autocomplete: "off", spellcheck: "false", required: true });
  link.placeholder = "http://127.0.0.1:8484/#token=…";
  const submit = h("button", { class: "lw-button lw-primary" }, "Pair");
  const form = h("form", { class: "lw-pairing", onsubmit }, field("Pairing link", link), submit);
  const dashboard = action(session, "Dashboard", openDashboard);
  const paired = h("div", { class: "lw-row" }, dashboard, action(session, "Unpair", unpair, { class: "lw-quiet" }));
  const connect = action(session, "Connect", async () => session.pair((await pluginPairing()) ?? ""), {
    class: "lw-primary",
  });
  const withoutLink = h("div", { hidden: true }, connect);
  let pluginPairs = false;

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    busy(session, submit, async () => {
      await session.pair(link.value);
      if (session.connected) link.value = "";
    });
  }

  function draw() {
    const { connected, pairing, problem, route } = session;
    // A service that is only down needs no new link. One that was just pasted stays, so that it can be corrected.
    const isOnlyDown = Boolean(pairing) && !link.value && !NEED_A_LINK.has(problem?.code);
    const needsNoLink = pairing?.byPlugin ? problem?.code !== "plugin_missing" : isOnlyDown;
    form.hidden = connected || needsNoLink;
    withoutLink.hidden = form.hidden || !pluginPairs;
    paired.hidden = !pairing;
    dashboard.hidden = !connected || (pairing?.byPlugin ? !isLoopback(new URL(location.href)) : route.relayed);
  }

  function start() {
    draw();
    pluginPairing().then((offered) => {
      pluginPairs = Boolean(offered);
      draw();
    });
    return session.onStatus(draw);
  }
  return mounted(start, { class: "lw-stack" }, withoutLink, form, paired);
}

async function openDashboard() {
  const { pairing, client } = session;
  open(pairing?.byPlugin ? await pluginDashboardLink() : pairingLink(client.url, client.token), "_blank", "noopener");
}

async function unpair() {
  const message = "Syncing stops. Your chats and lorebooks stay as they are, and so does everything in Lorewright.";
  if (await confirmDialog({ title: "Unpair from Lorewright?", message, confirm: "Unpair" })) await session.unpair();
}
