/** What the user is asked before a job writes to several characters' books. */

import { path } from "../../client.js";
import { openDialog } from "../../dialog.js";
import { action, button, h } from "../../dom.js";
import { count, joinWithDots, messageRange } from "../../format.js";
import { check, choices } from "../kit/fields.js";
import { Form } from "../kit/form.js";
import { chatView } from "../kit/options.js";

/** @import {Host} from "../../host.js" */
/** @import {Job} from "../../jobs/job.js" */
/** @import {Values} from "../kit/form.js" */
/** @typedef {(host: Host, chat: string, params: Values) => Promise<Values | undefined>} CastQuestion */

/**
 * A job's parameters with the user's answers, if it raises a question.
 * @param {Host} host
 * @param {{kind: string, chat: string | null, params: Values}} request
 * @returns {Promise<Values | undefined>} Nothing, if the user thought better of it.
 */
export async function answeredParams(host, { kind, chat, params }) {
  const question = { memory: whoTookPart, regeneration: whichCopies }[kind];
  const answers = question && chat ? await question(host, chat, params) : {};
  return answers && { ...params, ...answers };
}

/**
 * Whether a preflight's finding is worth showing, and not something that `answeredParams` asks about.
 * @param {{code: string}} finding
 */
export const isUnasked = ({ code }) => !["participants_unconfirmed", "linked_copies"].includes(code);

/** The Jobs drawer's button for a job that waits to be told who took part. */
export const CONFIRM_PARTICIPANTS = {
  label: "Confirm participants",
  style: "lw-primary",
  offered: (/** @type {Job} */ job) => job.state === "blocked" && job.error?.code === "participants_unconfirmed",
  /** @type {(host: Host, job: Job) => Promise<void>} */
  async run(host, job) {
    const address = path`/jobs/${job.id}/participants`;
    const answers = await participantsDialog(host, await host.client.get(address), job.params);
    if (answers) await host.client.post(address, answers);
  },
};

/** @type {CastQuestion} */
async function whoTookPart(host, chat, { start, end, participants }) {
  if (participants) return {};
  // The job itself reports what is wrong with the range.
  const detected = await host.client.get(path`/chats/${chat}/participants`, { start, end }).catch(() => null);
  return detected?.needs_confirmation ? participantsDialog(host, detected, { start, end }) : {};
}

/** @type {(host: Host, detected: Values, range: Values) => Promise<Values | undefined>} */
function participantsDialog(host, { kind, members, participants }, { start, end }) {
  const isGroup = kind === "group";
  const options = members.map((/** @type {Values} */ { id, name }) => [id, name]);
  const help = isGroup
    ? "The memory is copied to their books. Choosing nobody means everyone."
    : "Some replies here do not say who was in the scene. If you choose nobody, only the main book gets the memory.";
  const form = new Form().show(
    [
      choices("participants", "Participants", options, { help }),
      isGroup && check("always", "From now on, accept the detected participants without asking"),
    ],
    { participants },
  );
  async function confirm() {
    if (form.values.always) await host.client.patch("/settings", { auto_accept_participants: true });
    dialog.close({ participants: form.values.participants });
  }
  const dialog = openDialog({
    title: `Who took part in ${end >= start ? messageRange({ start, end }) : "this scene"}?`,
    body: form.element,
    actions: [
      button("Cancel", () => dialog.close()),
      action(host, "Confirm", confirm, { class: "lw-primary", autofocus: true }),
    ],
  });
  return dialog.closed;
}

/** @type {CastQuestion} */
async function whichCopies(host, chat, { book, uid, linked }) {
  if (linked !== undefined) return {};
  const address = path`/books/${book ?? (await chatView(host, chat)).book}/entries/${uid}/links`;
  /** @type {{items: Values[]}} */
  const { items: others } = await host.client.get(address);
  if (!others.length) return {};
  const dialog = openDialog({
    title: "Redo the linked copies too?",
    body: [
      h("p", null, `This scene is also in ${count(others.length, "other book")}:`),
      h("ul", null, ...others.map((other) => h("li", null, joinWithDots(other.book, other.title)))),
      h(
        "p",
        { class: "lw-muted" },
        "A word-for-word copy takes the new text free. Any other costs a call and a review.",
      ),
    ],
    actions: [
      button("Only this one", () => dialog.close({ linked: false })),
      button("Redo them all", () => dialog.close({ linked: true }), { class: "lw-primary", autofocus: true }),
    ],
  });
  return dialog.closed;
}
