/** The whole of a memory at a glance: entities, the facts that mention them, and what has replaced what. */

import { catalog } from "../../catalog.js";
import { openDialog } from "../../dialog.js";
import { button, field, fill, h, problem } from "../../dom.js";
import { count, joinWithDots } from "../../format.js";
import { oneAtATime } from "../../live.js";
import { row } from "../../panels/kit/blocks.js";
import { coloured, tierLabel, typeOf } from "../tiers.js";
import { Drawing, ZOOM_STEP } from "./drawing.js";

/**
 * @import {Values} from "../../panels/kit/form.js"
 * @import {Memory} from "../memory.js"
 * @import {GraphNode, Network} from "./drawing.js"
 */

/** More than this can neither be read nor moved smoothly on a phone. The service has the rest. */
const MOST = { facts: 300, entities: 120 };
const HELP =
  "Drag to move, pinch or scroll to zoom, tap a node for its neighbours. " +
  "Keys: arrows go from node to node, Enter chooses, Shift with arrows pans, + and − zoom, 0 fits.";

const graphedTiers = () =>
  catalog().tiers.flatMap((tier) => (tier.has_importance && tier.mentions_entities ? tier.name : []));

/** @param {Memory} memory */
export function openGraph(memory) {
  const drawing = new Drawing();
  const status = h("div", { class: "lw-muted", role: "status" }, "Loading…");
  const legend = h("div", { class: "lw-row lw-legend" });
  const onchange = oneAtATime(() => draw().catch((error) => void fill(status, problem(error))));
  const [session, retired] = [true, false].map((checked) => h("input", { type: "checkbox", checked, onchange }));
  const words = h("input", {
    type: "search",
    class: "lw-input",
    placeholder: "Filter",
    "aria-label": "Filter",
    oninput: onchange,
  });

  async function draw() {
    const [facts, entities] = await Promise.all([
      memory.get("/facts", {
        tier: graphedTiers().filter((name) => name !== "session" || session.checked),
        status: retired.checked ? ["active", "archived", "retired"] : ["active", "archived"],
        q: words.value || null,
        newest_first: true,
        limit: MOST.facts,
      }),
      memory.get("/entities", { limit: MOST.entities }),
    ]);
    const network = networkOf(facts.items, entities.items, Boolean(words.value));
    const typed = [...entities.items, ...facts.items].filter(({ type }) => type);
    const types = new Map(typed.map(({ tier = "entities", type }) => [typeOf(tier, type), tier === "entities"]));
    const shown = joinWithDots(
      `${facts.next ? "The newest " : ""}${count(facts.items.length, "fact")}`,
      count(network.nodes.length - facts.items.length, "entity", "entities"),
      facts.next && "filter to see others",
    );
    fill(status, network.nodes.length ? shown : "Nothing to draw yet.");
    fill(
      legend,
      ...[...types].map(([{ hue, label }, isRing]) => coloured(hue, { "data-shape": isRing ? "ring" : "dot" }, label)),
    );
    drawing.show(network);
  }

  /** @type {(sign: string, name: string, work: () => void) => HTMLElement} */
  const tool = (sign, name, work) => button(sign, work, { "aria-label": name, title: name });
  const toolbar = h(
    "div",
    { class: "lw-row lw-filters" },
    words,
    tool("−", "Zoom out", () => drawing.camera.zoom(1 / ZOOM_STEP)),
    tool("+", "Zoom in", () => drawing.camera.zoom(ZOOM_STEP)),
    tool("Fit", "Fit to the window", () => drawing.fit()),
    row(field(tierLabel("session"), session), field("Retired facts", retired)),
  );
  const help = h("details", { class: "lw-muted" }, h("summary", null, "How to use it"), HELP);
  const dialog = openDialog({ title: "Memory graph", body: [toolbar, drawing.element, legend, row(status, help)] });
  dialog.element.classList.add("lw-full");
  onchange();
}

/** @type {(facts: Values[], entities: Values[], onlyLinked: boolean) => Network} */
function networkOf(facts, entities, onlyLinked) {
  const drawn = new Set(facts.map(({ id }) => id));
  const hubs = entities
    .map((entity) => ({
      node: entityNode(entity),
      ids: entity.facts.filter((/** @type {string} */ id) => drawn.has(id)),
    }))
    .filter(({ ids }) => ids.length || !onlyLinked);
  const mentions = hubs.flatMap(({ node, ids }) => ids.map((/** @type {string} */ to) => ({ from: node.id, to })));
  const replacements = facts
    .filter(({ replaced_by }) => drawn.has(replaced_by))
    .map(({ id, replaced_by }) => ({ from: id, to: replaced_by, directed: true }));
  return { nodes: [...hubs.map(({ node }) => node), ...facts.map(factNode)], links: [...mentions, ...replacements] };
}

/** @type {(entity: Values) => GraphNode} */
const entityNode = ({ name, type, aliases, facts }) => ({
  id: `entity:${name}`,
  radius: Math.min(22, 10 + Math.sqrt(facts.length) * 1.5),
  hue: typeOf("entities", type).hue,
  label: name,
  caption: joinWithDots(typeOf("entities", type).label, count(facts.length, "mention")),
  text: [name, ...aliases].join(", "),
});

/** @type {(fact: Values) => GraphNode} */
const factNode = ({ id, tier, type, status, importance, line }) => ({
  id,
  radius: 3.5 + importance,
  hue: typeOf(tier, type).hue,
  faded: status === "retired",
  caption: joinWithDots(tierLabel(tier), typeOf(tier, type).label, status !== "active" && status),
  text: line,
});
