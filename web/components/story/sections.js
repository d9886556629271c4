/** The three views of a story: its present, its people and places, and its scenes. */

import { button, empty, h } from "../dom.js";
import { count } from "../format.js";
import { lineList } from "./line.js";

/**
 * @import {Child} from "../dom.js"
 * @import {Bible, Line, BiblePage, Story} from "./story.js"
 *
 * @typedef {object} ScreenPlace Where the user is in the screen. It outlasts a refresh.
 * @property {string | null} page The name of the open page.
 * @property {Set<string>} unfolded
 * @property {(name: string | null) => void} openPage
 *
 * @typedef {(story: Story, bible: Bible, place: ScreenPlace) => Child} View
 */

const KINDS = { people: "People", places: "Places", things: "Things", groups: "Groups", other: "Other" };
const NAMES_AT_FIRST = 24;
const LATER = "It fills in as you play, once the story has been read.";

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
const section = (title, ...content) =>
  h("section", { class: "lw-story-part", "aria-label": title }, h("h2", { dir: "auto" }, title), ...content);

/** @type {(story: Story, title: string, lines: (Line | null)[], look?: string) => HTMLElement | false} */
function listSection(story, title, lines, look) {
  const there = lines.filter((line) => line !== null);
  return there.length > 0 && section(title, lineList(story, there, look));
}

/** @type {(place: ScreenPlace, key: string, label: string, content: Child) => HTMLElement} */
function folded({ unfolded }, key, label, content) {
  const ontoggle = () => (details.open ? unfolded.add(key) : unfolded.delete(key));
  const details = h("details", { open: unfolded.has(key), ontoggle }, h("summary", null, label), content);
  return details;
}

/** @type {(place: ScreenPlace, name: string) => HTMLElement} */
const pageButton = (place, name) =>
  button(name, () => place.openPage(name), { dir: "auto", "data-key": `page ${name}` });

/** @type {View} */
export function nowView(story, { now, deadlines, threads, settled, wishes, pages }, place) {
  /** @param {{name: string, lines: Line[]}} person */
  const person = ({ name, lines }) =>
    h(
      "div",
      { class: "lw-person" },
      pages.some((page) => page.name === name) ? pageButton(place, name) : h("strong", { dir: "auto" }, name),
      lines.length > 0 && lineList(story, lines),
    );
  const setting = [listSection(story, "Time", [now.time]), listSection(story, "Place", [now.place])];
  const isKnown = now.time || now.place || now.scene || pages.length || threads.length || deadlines.length;
  return [
    !isKnown && empty(`Nothing is known of this story yet. ${LATER}`),
    setting.some(Boolean) && h("div", { class: "lw-story-setting" }, setting),
    now.people.length > 0 && section("Who is there", h("div", { class: "lw-people" }, now.people.map(person))),
    listSection(story, "Deadlines", deadlines),
    listSection(story, "Open threads", threads),
    settled.length > 0 && folded(place, "settled", `Settled (${settled.length})`, lineList(story, settled)),
    listSection(story, "Latest scene", [now.scene]),
    listSection(story, "Your wishes", wishes),
  ];
}

/** @type {View} */
export function pagesView(story, { pages }, place) {
  const open = pages.find(({ name }) => name === place.page);
  if (open) return pageView(story, open, place);
  if (!pages.length) return empty(`No people, places or things yet. ${LATER}`);
  return Object.entries(KINDS).map(([kind, title]) => {
    const buttons = pages.filter((page) => page.kind === kind).map(({ name }) => pageButton(place, name));
    const rest = buttons.splice(NAMES_AT_FIRST);
    const more = rest.length > 0 && folded(place, kind, `${rest.length} more`, h("div", { class: "lw-row" }, rest));
    return buttons.length > 0 && section(title, h("div", { class: "lw-row" }, buttons), more);
  });
}

/** @type {(story: Story, page: BiblePage, place: ScreenPlace) => Child} */
const pageView = (story, page, place) => [
  h(
    "div",
    { class: "lw-row" },
    button("‹ All", () => place.openPage(null), { "aria-label": "All people and places", "data-key": "all" }),
    h("h2", { class: "lw-grow lw-page-name", dir: "auto" }, page.name),
  ),
  page.aliases.length > 0 && h("p", { class: "lw-muted" }, `Also called ${page.aliases.join(", ")}`),
  listSection(story, "What is true", page.true),
  listSection(story, "What was", page.past.toReversed(), "lw-past"),
];

/** @type {View} */
export function scenesView(story, { summary, scenes, continues }, place) {
  return [
    summary && folded(place, "summary", "The story so far", lineList(story, [summary])),
    listSection(story, `${count(scenes.length, "scene")}, the latest first`, scenes.toReversed(), "lw-timeline") ||
      empty(`No scenes yet. ${LATER}`),
    continues && h("p", { class: "lw-muted" }, `Earlier scenes are in the chat “${continues}”.`),
  ];
}
