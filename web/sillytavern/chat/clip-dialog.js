/** Saving text word for word, in a new clip or at the end of one. */

import { catalog, inputProps } from "../../components/catalog.js";
import { ApiError, path } from "../../components/client.js";
import { openDialog } from "../../components/dialog.js";
import { action, button, field, fill, h, problem, select } from "../../components/dom.js";
import { count, joinWithDots } from "../../components/format.js";
import { latestOnly } from "../../components/live.js";
import { openChatView } from "./view.js";

/** @import {Session} from "./index.js" */

const TYPING_PAUSE = 250;
const CLIP_SUFFIX = /\s*\[STMB Clip\]\s*$/;
const ACTIVATIONS = [
  ["constant", "Always"],
  ["keyword", "When a keyword is said"],
];

/**
 * @param {Session} session
 * @param {{text: string, position?: number}} source
 */
export async function openClipDialog(session, source) {
  const { client } = session;
  const view = await openChatView(session);
  const route = path`/chats/${view.id}/clips`;
  const clips = view.book ? await client.all(path`/books/${view.book}/entries`, { kind: "clip" }) : [];
  /** @param {{title: string}} clip */
  const heading = ({ title }) => title.replace(CLIP_SUFFIX, "");

  const target = select([["", "A new clip"], ...clips.map((clip) => [clip.uid, heading(clip)])], { oninput: retarget });
  const title = h("input", { type: "text", ...inputProps(catalog().bounds.clip?.title), autofocus: true });
  const text = h("textarea", { rows: 3, dir: "auto", value: source.text });
  const activation = select(ACTIVATIONS);
  const keywords = h("input", { type: "text" });
  const activationField = field("In the prompt", activation);
  const keywordsField = field("Keywords", keywords, "Separate them with commas.");
  const preview = h("div", { class: "lw-stack", role: "status" });
  const chosenClip = () => clips.find(({ uid }) => String(uid) === target.value);
  /** @type {{uid: number | null, revision: number | null} | null} */
  let previewed = null;
  let timer = 0;

  function retarget() {
    const clip = chosenClip();
    title.value = clip ? heading(clip) : "";
  }

  function clipping() {
    const clip = chosenClip();
    if (!title.value.trim()) throw new ApiError({ code: "no_title", message: "Give the clip a title." });
    const words = keywords.value.split(",").map((word) => word.trim());
    const how = { activation: activation.value, keywords: keywordsField.hidden ? [] : words.filter(Boolean) };
    return { ...source, text: text.value, title: title.value, ...(clip ? { uid: clip.uid } : how) };
  }

  const showPreview = latestOnly(
    async () => client.post(`${route}/preview`, clipping()),
    (answer) => {
      previewed = answer;
      fill(preview, previewOf(answer));
    },
    (error) => fill(preview, problem(error, "info")),
  );

  function edited() {
    activationField.hidden = Boolean(chosenClip());
    keywordsField.hidden = activationField.hidden || activation.value !== "keyword";
    clearTimeout(timer);
    timer = setTimeout(showPreview, TYPING_PAUSE);
  }

  async function save() {
    const base_revision = previewed?.uid === chosenClip()?.uid ? previewed?.revision : null;
    const entry = await client.post(route, { ...clipping(), base_revision }).catch((error) => {
      showPreview(); // the entry may have changed meanwhile
      throw error;
    });
    session.changed();
    session.notify(`Saved to the clip “${heading(entry)}”.`, "success");
    dialog.close();
  }

  const fields = [field("Save to", target), field("Title", title), field("Text", text), activationField, keywordsField];
  const dialog = openDialog({
    title: "Clip",
    body: h("div", { class: "lw-stack", oninput: edited }, fields, preview),
    actions: [button("Cancel", () => dialog.close()), action(session, "Save", save, { class: "lw-primary" })],
    unsaved: () => text.value !== source.text,
  });
  edited();
}

/** @param {{content: string, tokens: number, duplicate: boolean, keywords: string[]}} preview */
function previewOf({ content, tokens, duplicate, keywords }) {
  return [
    duplicate && problem("The clip already holds this text, so it is not added again.", "info"),
    h("div", { class: "lw-muted" }, joinWithDots("Preview", count(tokens, "token"), keywords.join(", "))),
    h("div", { class: "lw-card lw-text", dir: "auto" }, content),
  ];
}
