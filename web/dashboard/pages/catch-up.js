/** A chat file goes in and a lorebook comes out: drop it, see the estimate, run, download. */

import { catalog, inputProps } from "../../components/catalog.js";
import { path } from "../../components/client.js";
import { openDialog } from "../../components/dialog.js";
import { action, button, field, h, problem, select } from "../../components/dom.js";
import { count, priceClause } from "../../components/format.js";
import { DETAILS } from "../../components/jobs/details.js";
import { jobList, newestJobs } from "../../components/jobs/list.js";
import { live } from "../../components/live.js";
import { submitJob } from "../../components/panels/kit/jobs.js";
import { goTo, link } from "../address.js";
import { coverageTimeline, loadCoverage } from "../coverage.js";
import { bookFile, downloadButton, dropZone, heading, section, stemOf } from "../parts.js";

/** @import {Host} from "../../components/host.js" */

const UPLOAD_TIMEOUT = 15 * 60_000;

/** @type {import("../shell.js").Page} */
export function catchUpPage(host, { chat }) {
  if (!chat) {
    const help = "In SillyTavern: Manage chat files, then Export JSONL. Nothing is sent to a model until you start.";
    const zone = dropZone(host, {
      label: "Drop a chat file here, or choose one",
      help,
      take: (file) => importChat(host, file),
    });
    return [
      heading("Catch up"),
      h("p", null, "Write memories for a whole chat at once, and download them as a lorebook."),
      zone,
    ];
  }
  const latest = jobList(host, { more: [DETAILS], load: () => newestJobs(host.client, { chat, kind: "catchup" }, 1) });
  return [
    heading(`Catch up: ${chat}`),
    live(host, async () => coverageTimeline(await loadCoverage(host.client, chat)), { class: "lw-card" }),
    section(
      "Memories",
      live(null, () => planner(host, chat)),
      latest.element,
    ),
    section(
      "The book",
      live(host, () => bookStep(host, chat)),
    ),
  ];
}

/**
 * @param {Host} host
 * @param {File} file
 */
async function importChat({ client }, file) {
  const id = await chooseId(stemOf(file), new Set((await client.all("/chats")).map((chat) => chat.id)));
  if (!id) return;
  await client.put(path`/chats/${id}`, file, { timeout: UPLOAD_TIMEOUT });
  goTo("catch-up", { chat: id });
}

/**
 * A file's name does not say whether it is the same story, so the user is asked.
 * @param {string} name
 * @param {Set<string>} taken
 * @returns {Promise<string | undefined>}
 */
async function chooseId(name, taken) {
  if (!taken.has(name)) return name;
  let number = 2;
  while (taken.has(`${name} (${number})`)) number++;
  const dialog = openDialog({
    title: "This name is in use",
    body: h(
      "p",
      null,
      `There is already a chat called “${name}”. If this file is a newer copy of it, update it: its memories are kept.`,
    ),
    actions: [
      button("Keep both", () => dialog.close(`${name} (${number})`)),
      button("Update it", () => dialog.close(name), { class: "lw-primary" }),
    ],
  });
  return dialog.closed;
}

/**
 * The choices, with an estimate that follows them.
 * @param {Host} host
 * @param {string} chat
 */
async function planner(host, chat) {
  const { client } = host;
  const profiles = (await client.all("/profiles")).sort((one, other) => other.default - one.default);
  const interval = h("input", {
    type: "number",
    ...inputProps(catalog().kinds.catchup.params.interval),
    value: 50,
    required: true,
  });
  const profile = select(profiles.map(({ name }) => [name, name]));
  const hidden = h("input", { type: "checkbox" });
  const choices = h(
    "div",
    { class: "lw-row lw-controls" },
    field("Messages in each memory", interval),
    profiles.length > 0 && field("Profile", profile),
    field("Read hidden messages too", hidden),
  );
  const request = () => ({
    kind: "catchup",
    chat,
    profile: profile.value || null,
    params: {
      start: 0,
      interval: interval.valueAsNumber,
      include_hidden: hidden.checked,
      skip_remembered: true,
      replace_excerpts: profiles.length > 0,
    },
  });

  // The button outlives the estimate: leaving the number field redraws that, just as the button is being pressed.
  const start = action(host, "Start", () => interval.reportValidity() && submitJob(host, request()), {
    class: "lw-primary",
    disabled: true,
  });
  choices.addEventListener("change", host.changed);
  const estimate = live(host, async () => {
    if (!interval.validity.valid) return problem({ message: interval.validationMessage });
    const [busy] = await newestJobs(
      client,
      { chat, kind: ["catchup", "memory"], state: ["queued", "running", "needs_review"] },
      1,
    );
    const report = busy ? null : await client.post("/preflight", request());
    const needed = report && (profiles.length ? report.estimate.calls > 0 : await hasUnremembered(host, chat));
    start.disabled = !(needed && report.ok);
    if (report) return estimateView(report, needed);
    if (busy.draft)
      return h("p", null, "A memory of this chat waits for you. ", link("Review it", "reviews", { chat }), " first.");
    return h("p", null, "Memories are being written. You can close this page and come back.");
  });
  return [choices, h("div", { role: "status" }, estimate), h("div", null, start)];
}

/**
 * @param {Host} host
 * @param {string} id
 */
async function hasUnremembered({ client }, id) {
  const chat = await client.get(path`/chats/${id}`);
  return chat.gaps.length > 0 || (chat.highest_processed ?? -1) < chat.message_count - 1;
}

/**
 * @param {Record<string, any>} report
 * @param {boolean} needed
 */
function estimateView({ problems, warnings, estimate }, needed) {
  const { calls, prompt_tokens } = estimate;
  if (problems.length) return problem(problems[0]);
  /** @param {{code: string, message: string}} warning */
  const advice = ({ code, message }) => {
    if (code === "excerpts_only")
      return h(
        "div",
        { class: "lw-problem lw-warning" },
        message,
        " ",
        link("Add a profile", "profiles"),
        " to have a model write them.",
      );
    return problem({ message }, "warning");
  };
  const cost = calls
    ? `${count(calls, "model call")}, about ${count(prompt_tokens, "prompt token")}${priceClause(estimate)}.`
    : "No model calls.";
  return [h("p", null, h("strong", null, needed ? cost : "There is nothing left to remember.")), warnings.map(advice)];
}

/**
 * @param {Host} host
 * @param {string} chat
 */
async function bookStep(host, chat) {
  const { client } = host;
  const [{ book }, books] = await Promise.all([client.get(path`/chats/${chat}`), client.all("/books")]);
  if (!book) return h("p", { class: "lw-muted" }, "It is ready to download once the first memory is saved.");
  /** @param {File} file */
  const take = (file) => client.put(path`/books/${book}`, file).then(host.changed);
  const help = "With it, what it already remembers is not paid for again, and the download holds its entries too.";
  return [
    books.some(({ name, awaited }) => name === book && awaited) &&
      dropZone(host, { label: `This chat uses the lorebook “${book}”. Drop its file here`, help, take }),
    h(
      "div",
      { class: "lw-row" },
      downloadButton(host, "Download the book", bookFile(book), "lw-primary"),
      link("Read the memories", "chats", { chat }),
    ),
    h("p", { class: "lw-muted" }, "In SillyTavern, import the file under World Info and bind it to the chat."),
  ];
}
