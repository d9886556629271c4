/** The bar above the message box that sums up the marked scene and makes a memory of it. */

import { ApiError } from "../../components/client.js";
import { action, button, fill, h } from "../../components/dom.js";
import { count, joinWithDots, messageRange, sentenceCase } from "../../components/format.js";
import { isUnasked } from "../../components/panels/cast/cast-questions.js";
import { summarise, writeSummary } from "../../components/panels/folds-parts.js";
import { startJob } from "../../components/panels/kit/jobs.js";
import { OVERRIDES } from "../../components/panels/kit/overrides.js";
import { context } from "../tavern-api.js";
import { estimateLine, openJobOptions, preflight } from "./job-options.js";
import { onMessages } from "./messages.js";
import { markScene, onScene, scene } from "./scene.js";
import { openChatView } from "./view.js";

/** @import {Session} from "./index.js" */

const SPEAKERS_SHOWN = 4;

/** @param {Session} session */
export function installSceneBar(session) {
  const bar = h("section", { class: "lw-root lw-scene-bar", "aria-label": "Marked scene" });
  let drawn = "";
  function draw() {
    const { start, end } = scene();
    const view = session.state();
    const outline = JSON.stringify([
      start,
      end,
      session.connected,
      view?.id,
      view?.revision,
      view?.highest_processed,
      view?.settings,
    ]);
    if (outline === drawn) return;
    drawn = outline;
    bar.hidden = start === null && end === null;
    if (start !== null && end !== null) fill(bar, markedSceneBar(session, { start, end }));
    else fill(bar, bar.hidden ? [] : oneMarkerBar(session, start, end));
  }
  document.getElementById("form_sheld")?.before(bar);
  onScene(draw);
  onMessages(draw);
  session.onChange(() => {
    if (bar.querySelector("[data-key=create]:disabled")) drawn = ""; // the obstacle may have been removed
    draw();
  });
  draw();
}

/**
 * Submits the marked scene, and clears the markers unless the job is blocked.
 * @param {Session} session
 * @returns {Promise<any>} The job, or null if the user thought better of it.
 */
export async function rememberScene(session) {
  const { start, end } = scene();
  if (start === null || end === null) {
    const hint = "Use the two arrows among a message's actions, or /lw-scenememory 10-15.";
    throw new ApiError({ code: "no_scene", message: "Mark the start and the end of a scene first.", hint });
  }
  const job = await session.submit("memory", { start, end });
  if (job && job.state !== "blocked") markScene({});
  return job;
}

/**
 * @param {Session} session
 * @param {{start: number, end: number}} range
 */
function markedSceneBar(session, range) {
  const request = { kind: "memory", chat: session.chat() ?? "", params: range };
  /** @type {{name: string}[]} */
  const messages = context().chat.slice(range.start, range.end + 1);
  const speakers = [...new Set(messages.map(({ name }) => name))];
  const named = speakers.slice(0, SPEAKERS_SHOWN).join(", ") + (speakers.length > SPEAKERS_SHOWN ? "…" : "");
  const chat = async () => (await openChatView(session)).id;
  const report = request.chat ? preflight(session, request) : undefined;
  /** @type {Promise<{code: string} | undefined>} */
  const obstacle = Promise.resolve(report).then(
    (found) => found?.problems.find(isUnasked),
    () => undefined,
  );
  const create = action(session, "Create memory", async () => (await obstacle) || rememberScene(session), {
    class: "lw-primary",
    "data-key": "create",
  });
  obstacle.then((found) => {
    create.disabled = Boolean(found);
    const override = found && OVERRIDES[found.code];
    if (override) create.after(action(session, override.label, () => createAnyway(override), { "data-key": "anyway" }));
  });
  /** @param {import("../../components/panels/kit/overrides.js").Override} override */
  async function createAnyway({ params }) {
    if (await startJob(session, "Create memory", { ...request, params: { ...range, ...params } })) markScene({});
  }
  async function withOptions() {
    if (await openJobOptions(session, "Create memory", { ...request, chat: await chat() }, { scene: true }))
      markScene({});
  }
  async function fold() {
    if (await summarise(session, await chat(), range)) markScene({});
  }
  const foldByHand = async () => writeSummary(session, await chat(), range, () => markScene({}));
  const inline = "Puts a summary in place of these messages, in the chat and in the prompt.";
  return [
    h(
      "div",
      { class: "lw-grow", role: "status" },
      h("strong", null, sentenceCase(messageRange(range))),
      h("span", { class: "lw-muted" }, ` · ${joinWithDots(count(messages.length, "message"), named)}`),
      request.chat && estimateLine(session, request, report),
    ),
    h(
      "div",
      { class: "lw-row" },
      create,
      action(session, "Options…", withOptions, { "data-key": "options" }),
      action(session, "Summarise", fold, { "data-key": "fold", title: inline }),
      action(session, "Write summary…", foldByHand, { "data-key": "write", title: inline }),
      clearButton(),
    ),
  ];
}

/**
 * @param {Session} session
 * @param {number | null} start
 * @param {number | null} end
 */
function oneMarkerBar(session, start, end) {
  const firstNew = (session.state()?.highest_processed ?? -1) + 1;
  const [advice, shortcut] =
    end === null
      ? [
          `The scene starts at message ${start}. Now mark its end.`,
          button("End at the latest message", () => markScene({ start, end: context().chat.length - 1 })),
        ]
      : [
          `The scene ends at message ${end}. Now mark its start.`,
          firstNew <= end && button(`Start at message ${firstNew}`, () => markScene({ start: firstNew, end })),
        ];
  return [
    h("div", { class: "lw-grow", role: "status" }, advice),
    h("div", { class: "lw-row" }, shortcut, clearButton()),
  ];
}

function clearButton() {
  return button("Clear", () => markScene({}), { class: "lw-quiet", "data-key": "clear" });
}
