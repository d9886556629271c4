/** The button that an error carries, by its code. It opens the screen on which the cause is mended. */

import { openDialog } from "./dialog.js";
import { button, problem, setRemedies } from "./dom.js";
import { PANELS } from "./panels/index.js";
import { openReviewQueue } from "./review/queue.js";

/**
 * @import {Host} from "./host.js"
 * @typedef {{label: string, codes: string[], open: (host: Host) => unknown}} Remedy
 */

/** @type {(label: string, id: string, codes: string[]) => Remedy} */
const inPanel = (label, id, codes) => ({
  label,
  codes,
  open(host) {
    const panel = PANELS.find((one) => one.id === id);
    if (panel) openDialog({ title: panel.title, wide: true, body: panel.render(host) });
  },
});

/** @type {Remedy[]} */
const REMEDIES = [
  inPanel("Set up a model", "profiles", ["profile_missing", "profile_not_found"]),
  inPanel("Open the profiles", "profiles", [
    ...["auth_failed", "bad_response", "model_not_found", "model_timeout", "model_unreachable", "redirected"],
    ...["context_overflow", "prompt_truncated", "reply_cut_off", "reply_too_large", "request_rejected"],
    ...["sillytavern_basic_auth", "sillytavern_forbidden", "sillytavern_locked_out", "sillytavern_login"],
  ]),
  inPanel("Choose a book", "book", ["book_missing"]),
  inPanel("Change the limit", "style", ["token_threshold"]),
  inPanel("Open the Side Prompts", "side-prompts", ["manual_runs_off"]),
  { label: "Open the draft", codes: ["draft_waiting"], open: (host) => openReviewQueue(host, { chat: host.chat() }) },
];

/**
 * Gives the errors on this page their buttons.
 * @param {Host} host
 * @param {Remedy[]} [more] Those whose screens only this page has.
 */
export function offerRemedies(host, more = []) {
  /** @param {any} error */
  const remedyFor = (error) => [...more, ...REMEDIES].find(({ codes }) => codes.includes(error?.code));
  setRemedies({
    buttonFor(error, chat) {
      const remedy = remedyFor(error);
      const open = () => remedy?.open(!chat || chat === host.chat() ? host : { ...host, chat: () => chat });
      return remedy ? button(remedy.label, open, { "data-key": remedy.label }) : null;
    },
    explain(error) {
      if (remedyFor(error)) openDialog({ title: "That did not work", body: problem(error) });
      return Boolean(remedyFor(error));
    },
  });
}
