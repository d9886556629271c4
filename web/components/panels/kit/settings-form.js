/** Settings that are saved as they are changed, for all chats or for the open one. */

import { catalog } from "../../catalog.js";
import { path } from "../../client.js";
import { button, fill, h, problem } from "../../dom.js";
import { liveContainer } from "../../live.js";
import { note, pill, row } from "./blocks.js";
import { Form, fieldsFor, valid, valueAt, withBounds, withValue } from "./form.js";

/** @import {Host} from "../../host.js" */
/** @import {Field, Fields, Values} from "./form.js" */

/** @typedef {{field: Field, value: unknown, inChat: boolean}} SettingEdit A null value is a reset. */

/**
 * @param {Host} host
 * @param {() => Fields | Promise<Fields>} loadFields
 */
export function settingsForm(host, loadFields) {
  const { client } = host;
  const chat = host.chat();
  const chatPath = chat && path`/chats/${chat}`;
  const form = new Form({
    onchange: (field, value, control) => valid(control) && save({ field, value, inChat: Boolean(forChat) }),
    mark,
  });
  const allChats = button("All chats", () => chooseScope(false));
  const thisChat = button("This chat", () => chooseScope(true));
  const scopes = h("div", { class: "lw-scopes", role: "group", "aria-label": "Set for" }, allChats, thisChat);
  const saved = h("span", { class: "lw-muted", role: "status" });
  const failure = h("div", { class: "lw-feedback lw-stack", role: "alert" });
  /** @type {{fields: Fields, general: Values, view: Values | null}} */
  let data;
  /** @type {boolean | undefined} */
  let forChat;
  let saving = Promise.resolve();
  let unsaved = 0;
  /** @type {Map<string, SettingEdit & {error: unknown}>} Each stays on show, with its error, until that setting is saved. */
  const refused = new Map();

  /** @param {Field} field */
  const overridden = ({ key }) => valueAt(data.view?.own_settings, key) !== undefined;

  async function load() {
    const [fields, general, view] = await Promise.all([
      loadFields(),
      client.get("/settings"),
      chatPath ? client.get(chatPath) : null,
    ]);
    return { fields: withBounds(catalog().bounds.settings, fields), general, view };
  }

  /** @param {typeof data} fresh */
  function show(fresh) {
    if (unsaved) return; // it would put back what the user has just changed, and another refresh follows the save
    data = fresh;
    forChat ??=
      Boolean(chat && host.chatIsChosen) ||
      fieldsFor(data.fields, data.view?.settings ?? data.general).some(
        (field) => !field.automatic && overridden(field),
      );
    draw();
  }

  function draw() {
    allChats.ariaPressed = String(!forChat);
    thisChat.ariaPressed = String(forChat);
    /** @param {Values} values */
    const offered = (values) => fieldsFor(data.fields, values).filter((field) => forChat || !field.chatOnly);
    let values = forChat ? data.view?.settings : data.general;
    for (const { field, value, inChat } of refused.values()) {
      if (inChat === forChat && value !== null) values = withValue(values, field.key, value);
    }
    form.show(offered, values);
  }

  /** @param {boolean} inChat */
  function chooseScope(inChat) {
    forChat = inChat;
    fill(saved);
    draw();
  }

  /** @param {Field} field */
  function mark(field) {
    const props = { class: "lw-quiet", "aria-label": `Reset ${field.label}`, "data-key": "reset" };
    const reset = button("Reset", () => save({ field, value: null, inChat: true }), props);
    return overridden(field) && [pill(forChat ? "Set for this chat" : "This chat has its own", "info"), reset];
  }

  /** @param {SettingEdit} edit */
  function save({ field, value, inChat }) {
    const patch = withValue({}, field.key, value);
    const id = JSON.stringify([field.key, inChat]);
    unsaved += 1;
    fill(saved, "Saving…");
    saving = saving.then(async () => {
      try {
        await (inChat && chatPath ? client.patch(chatPath, { settings: patch }) : client.patch("/settings", patch));
        refused.delete(id);
      } catch (error) {
        refused.set(id, { field, value, inChat, error: form.reworded(error) });
      }
      unsaved -= 1;
      fill(failure, [...refused.values()].map(refusal));
      if (!unsaved) fill(saved, refused.size ? "Not saved" : "Saved");
      host.changed();
    });
  }

  /** @param {SettingEdit & {error: unknown}} edit */
  const refusal = (edit) => [problem(edit.error), row(button(`Save “${edit.field.label}” again`, () => save(edit)))];

  const header = row(note(chat ? "Set for" : "Set for all chats"), chat && scopes, saved);
  return liveContainer(host, load, show, header, failure, form.element);
}
