/** The Story screen, which is the first thing that SillyTavern and the dashboard show. It only draws. */

import { action, button, empty, fill, h, problem } from "../dom.js";
import { jobFeed } from "../jobs/feed.js";
import { mounted, oneAtATime } from "../live.js";
import { spoilerGuard } from "../living/spoilers.js";
import { tabs } from "../panels/kit/lazy.js";
import { rememberSwitch } from "../remember.js";
import { expertButtons } from "./expert.js";
import { openExport } from "./export.js";
import { healthLine } from "./health.js";
import { resultsView, searchBox } from "./search.js";
import { nowView, pagesView, scenesView } from "./sections.js";
import { Story } from "./story.js";

/**
 * @import {Host} from "../host.js"
 * @import {ScreenPlace, View} from "./sections.js"
 * @import {Bible, Line} from "./story.js"
 */

const PAGES = "People & places";
/** @type {Record<string, View>} */
const VIEWS = { Now: nowView, [PAGES]: pagesView, Scenes: scenesView };

/** @type {(host: Host, chat: string) => HTMLElement} */
export function storyScreen(host, chat) {
  const more = h(
    "section",
    { class: "lw-story-part lw-story-more", "aria-label": "More" },
    h("h2", null, "More"),
    rememberSwitch(host),
    h("div", { class: "lw-row" }, expertButtons(host)),
  );
  const content = chat ? storyView(new Story(host, chat)) : empty("Open a chat to see its story.");
  return h("div", { class: "lw-story lw-roomy lw-stack" }, content, more);
}

/** @param {Story} story */
function storyView(story) {
  /** @type {Bible | null} */
  let bible = null;
  /** @type {Line[] | null} */
  let found = null;
  let [q, view, drawn, healthDrawn] = ["", nowView, "", ""];
  /** @type {ScreenPlace} */
  const place = { page: null, unfolded: new Set(), openPage };

  const health = h("div", { role: "status" }, h("p", { class: "lw-muted" }, "Loading…"));
  const [body, results, foot] = [0, 1, 2].map(() => h("div", { class: "lw-stack", tabindex: -1 }));
  const box = searchBox(story, (words) => {
    q = words;
    refresh();
  });
  const pages = Object.entries(VIEWS).map(([title, chosen]) => [title, () => showView(chosen)]);
  const [tabList, panel] = tabs("The story", Object.fromEntries(pages));
  const browsing = h("div", { class: "lw-stack" }, tabList, panel);

  /** @param {View} chosen */
  function showView(chosen) {
    [view, place.page] = [chosen, null];
    return fill(body, bible && view(story, bible, place));
  }

  /** @param {string | null} name */
  function openPage(name) {
    const left = place.page;
    /** @type {HTMLElement} */ (tabList.children[Object.keys(VIEWS).indexOf(PAGES)]).click();
    place.page = name;
    fill(body, bible && view(story, bible, place));
    const key = CSS.escape(name === null ? `page ${left}` : "all");
    /** @type {HTMLElement | null} */ (body.querySelector(`[data-key="${key}"]`))?.focus();
  }

  /** @param {Bible} fresh */
  function draw({ health: state, ...fresh }) {
    if (healthDrawn !== JSON.stringify(state)) fill(health, healthLine(story, state));
    healthDrawn = JSON.stringify(state);
    const outline = JSON.stringify([fresh, found, story.spoilers]);
    const isBeingCorrected = (found ? results : body).querySelector(".lw-line-form") && browsing.hidden === !!found;
    if (outline === drawn || isBeingCorrected) return;
    drawn = outline;
    const focused = [body, results].find((part) => part.contains(document.activeElement));
    browsing.hidden = found !== null;
    fill(results, found && resultsView(story, found, box.clear));
    fill(body, bible && view(story, bible, place));
    if (focused && !focused.contains(document.activeElement)) focused.focus({ preventScroll: true });
    fill(
      foot,
      (fresh.spoilers > 0 || story.spoilers) && spoilerGuard(story, story.spoilers ? undefined : fresh.spoilers),
      h(
        "div",
        null,
        button("Save the story bible", () => openExport(story), { "data-key": "export" }),
      ),
    );
  }

  const refresh = oneAtATime(async () => {
    try {
      [bible, found] = await Promise.all([story.load(), q ? story.search(q) : null]);
      // A button that is replaced between press and release loses its click.
      while (element.querySelector(":active")) await new Promise((resume) => setTimeout(resume, 50));
      draw(bible);
    } catch (error) {
      healthDrawn = "";
      fill(health, h("div", { class: "lw-stack" }, problem(error), h("div", null, button("Try again", refresh))));
    }
  });

  function start() {
    const feed = jobFeed(story.host);
    const work = () => JSON.stringify([feed.badge(), feed.paused]);
    let seen = work();
    function onWork() {
      if (seen !== work()) refresh();
      seen = work();
    }
    const stops = [story.onChange(refresh), feed.onChange(onWork)];
    refresh();
    return () => {
      for (const stop of stops) stop();
    };
  }
  const element = mounted(start, { class: "lw-stack" }, health, box.element, results, browsing, foot, undoBar(story));
  return element;
}

/**
 * Says what the last change did, and offers to take it back. It stays in view, since its line may have gone.
 * @param {Story} story
 */
function undoBar(story) {
  const bar = h("div", { class: "lw-story-undo", role: "status" });
  story.report = (message, undo) =>
    fill(
      bar,
      h("span", { class: "lw-grow" }, message),
      undo && action(story.host, "Undo", () => undo().then(() => fill(bar))),
      button("✕", () => fill(bar), { class: "lw-quiet", "aria-label": "Dismiss" }),
    );
  return bar;
}
