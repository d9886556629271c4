import { action, button, field, h } from "../../components/dom.js";
import { pairingLink } from "../../components/pairing-link.js";
import { heading } from "../parts.js";

/** @type {import("../shell.js").Page} */
export function pairingPage(host) {
  const link = h("input", {
    type: "password",
    readonly: true,
    autocomplete: "off",
    value: pairingLink(host.client.url, host.client.token),
  });
  const reveal = button("Show", () => show(link.type === "password"));

  /** @param {boolean} shown */
  function show(shown) {
    link.type = shown ? "text" : "password";
    reveal.textContent = shown ? "Hide" : "Show";
  }

  async function copy() {
    if (isSecureContext) {
      await navigator.clipboard.writeText(link.value);
      host.notify("Copied.", "success");
    } else {
      show(true);
      link.select();
      host.notify("The link is selected. Over plain HTTP the browser lets only you copy it.");
    }
  }

  const steps = [
    "In SillyTavern, open Extensions, choose Install extension, and give it the address of Lorewright's repository.",
    "Copy the link below.",
    "Under Extensions, open Lorewright and paste the link.",
  ];
  return [
    heading("Pair SillyTavern"),
    h(
      "ol",
      null,
      steps.map((step) => h("li", null, step)),
    ),
    h(
      "div",
      { class: "lw-card lw-stack" },
      field("Pairing link", link, "Keep it private: it opens your chats and can spend your model's tokens."),
      h("div", { class: "lw-row" }, action(host, "Copy", copy, { class: "lw-primary" }), reveal),
    ),
    h(
      "p",
      { class: "lw-muted" },
      "The link names the address at which you opened this page. To pair a phone, open the dashboard at an address that the phone can reach.",
    ),
  ];
}
