/** The entity registry: names and types, state cards, merging, and each one's timeline. */

import { path } from "../client.js";
import { confirmDialog, openDialog } from "../dialog.js";
import { action, button, empty, h } from "../dom.js";
import { count, joinWithDots } from "../format.js";
import { formDialog, note, pairs, row, stack } from "../panels/kit/blocks.js";
import { choice, text } from "../panels/kit/fields.js";
import { paged } from "../panels/kit/pages.js";
import { aliasesField, openEditor, typeField } from "./editor.js";
import { factList } from "./fact.js";
import { openGraph } from "./graph/index.js";
import { spoilerGuard } from "./spoilers.js";
import { refreshButtons } from "./start-jobs.js";
import { clearButton, filterBox, PAGE } from "./tier-list.js";
import { tierNamed, typePill } from "./tiers.js";

/**
 * @import {Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 * @typedef {(memory: Memory, entity: Values) => Promise<void> | void} EntityAction
 */

/** @param {Values} entity */
const routeOf = ({ name }) => path`/entities/${name}`;

/** @param {Memory} memory */
export function entityRegistry(memory) {
  const words = filterBox(() => list.rewind());
  const list = paged(
    memory,
    (cursor) => memory.get("/entities", { q: words.value || null, limit: PAGE, cursor }),
    ({ items }) => {
      const cards = items.map((/** @type {Values} */ entity) => entityCard(memory, entity));
      if (items.length) return h("ul", { class: "lw-list lw-stack" }, cards);
      return empty(words.value ? "Nothing matches." : "Nothing here yet.");
    },
  );
  return stack(
    note(tierNamed("entities").about),
    row(
      action(memory.host, "Add entity", () => openEditor(memory, "entities")),
      button("View graph", () => openGraph(memory)),
      button("Deleted", () => openDeleted(memory)),
      refreshButtons(memory, "entities"),
      clearButton(memory, "entities"),
    ),
    h("div", { class: "lw-row lw-filters" }, words),
    list.element,
  );
}

/** @param {Memory} memory */
function openDeleted(memory) {
  const list = paged(
    memory,
    (cursor) => memory.get("/facts", { tier: "entities", status: "deleted", limit: PAGE, cursor }),
    ({ items }) => (items.length ? factList(memory, items) : empty("Nothing has been deleted.")),
  );
  openDialog({ title: "Deleted entities", body: list.element });
}

/** @type {(memory: Memory, entity: Values) => HTMLElement} */
function entityCard(memory, entity) {
  const { name, type, aliases, facts, last_seen, state, state_id, state_fields } = entity;
  /** @type {(label: string, run: EntityAction) => HTMLElement} */
  const tool = (label, run) =>
    action(memory.host, label, () => run(memory, entity), { class: "lw-quiet", "data-key": `${label}:${name}` });
  const about = joinWithDots(
    aliases.length > 0 && `also ${aliases.join(", ")}`,
    count(facts.length, "mention"),
    last_seen !== null && `last in message ${last_seen}`,
  );
  return h(
    "li",
    { class: "lw-card lw-fact lw-item lw-stack", "aria-label": name },
    row(h("strong", { dir: "auto" }, name), typePill("entities", type), h("span", { class: "lw-muted" }, about)),
    state_id && pairs(state),
    h(
      "div",
      { class: "lw-row lw-fact-tools" },
      tool("Timeline", openTimeline),
      tool("Edit", edit),
      (state_id || state_fields.length > 0) && tool("State card", editState),
      tool("Merge", merge),
      tool("Delete", remove),
    ),
  );
}

/** @type {EntityAction} */
function openTimeline(memory, { name }) {
  const { element } = paged(
    memory,
    (cursor) => memory.get("/facts", { entity: name, limit: PAGE, cursor }),
    ({ items }) => [
      items.length ? factList(memory, items, "lw-story-line") : empty("Nothing mentions it yet."),
      spoilerGuard(memory),
    ],
  );
  openDialog({ title: `Timeline of ${name}`, body: element });
}

/** @type {EntityAction} */
function edit(memory, entity) {
  formDialog(memory.host, {
    title: `Edit ${entity.name}`,
    fields: [text("name", "Name"), typeField("entities"), aliasesField],
    values: entity,
    submit: ({ name, type, aliases }) => memory.send("PATCH", routeOf(entity), { name, type, aliases }),
  });
}

/** @type {EntityAction} */
function editState(memory, { name, state, state_id }) {
  const card = { subject: name, fields: state, ...(state_id && { id: state_id }) };
  return openEditor(memory, "state", card, { title: `State of ${name}` });
}

/** @type {EntityAction} */
async function merge(memory, source) {
  /** @type {{items: Values[]}} */
  const { items } = await memory.get("/entities", { character: null, limit: 500 });
  const others = items.filter(({ name }) => name !== source.name);
  const help = `“${source.name}” becomes another name for it, and all that mentions either goes together.`;
  /** @param {Values} entity */
  const cardOf = ({ name, state }) => `${name}: ${Object.values(state).join(", ")}`;
  formDialog(memory.host, {
    title: `Merge ${source.name}`,
    confirm: "Merge",
    values: {},
    fields({ into }) {
      const target = source.state_id && others.find(({ name, state_id }) => state_id && name === into);
      const cards = target && Object.entries({ target, source }).map(([side, entity]) => [side, cardOf(entity)]);
      return [
        text("into", "Into", { help, suggestions: others.map(({ name }) => name) }),
        cards && choice("keep_state", "The state card to keep", cards),
      ];
    },
    submit: (values) => memory.send("POST", `${routeOf(source)}/merge`, values),
  });
}

/** @type {EntityAction} */
async function remove(memory, entity) {
  const message = `The facts that mention it stay.${entity.state_id ? " Its state card is deleted too." : ""}`;
  const question = { title: `Delete ${entity.name}?`, message, confirm: "Delete", danger: true };
  if (await confirmDialog(question)) await memory.send("DELETE", routeOf(entity));
}
