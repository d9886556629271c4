import { field, fill, h, problem } from "../components/dom.js";
import { splitLink } from "../components/pairing-link.js";

/**
 * @param {(token: string) => Promise<void>} signIn
 * @param {unknown} [reason] Why the last try did not work.
 * @param {string} [value]
 */
export function signInPage(signIn, reason, value = "") {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    autofocus: true,
    value,
  });
  const alert = h("div", { role: "alert" });

  /** @param {any} error */
  function explain(error) {
    const hint = "Copy the whole link that Lorewright prints when it starts.";
    fill(alert, problem(error.code === "unauthorized" ? { message: error.message, hint } : error));
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const token = splitLink(input.value)?.token ?? input.value.trim();
    if (/^[ -~]+$/.test(token)) signIn(token).catch(explain);
    else explain({ code: "unauthorized", message: "That is neither a pairing link nor a token." });
  }

  if (reason) explain(reason);
  return h(
    "main",
    { class: "lw-sign-in" },
    h(
      "form",
      { class: "lw-card lw-stack", onsubmit },
      h("h1", null, "Lorewright"),
      field("Pairing link or token", input, "Lorewright prints the link in its window when it starts."),
      alert,
      h("button", { class: "lw-button lw-primary" }, "Sign in"),
    ),
  );
}
