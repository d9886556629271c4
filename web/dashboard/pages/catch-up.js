/** A chat file goes in and a lorebook comes out: drop it, see the estimate, run, download. */

import { catalog, inputProps } from "../../components/catalog.js";
import { ApiError, path } from "../../components/client.js";
import { confirmDialog, openDialog } from "../../components/dialog.js";
import { action, button, field, h, problem, select, withChoices } from "../../components/dom.js";
import { count, priceClause } from "../../components/format.js";
import { anyOf, emitter } from "../../components/host.js";
import { DETAILS } from "../../components/jobs/details.js";
import { jobFeed } from "../../components/jobs/feed.js";
import { jobList, newestJobs } from "../../components/jobs/list.js";
import { live } from "../../components/live.js";
import { submitJob } from "../../components/panels/kit/jobs.js";
import { sendFile } from "../../components/upload.js";
import { goTo, link } from "../address.js";
import { coverageTimeline, loadCoverage } from "../coverage.js";
import { bookFile, downloadButton, dropZone, heading, section, stemOf } from "../parts.js";

/** @import {Host} from "../../components/host.js" */

const USUAL_INTERVAL = 50;
const INTERVAL_KEY = "lorewright.catchUpInterval";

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
  const profile = select([]);
  const latest = jobList(host, {
    more: [DETAILS],
    profile: () => profile.value || null,
    load: () => newestJobs(host.client, { chat, kind: "catchup" }, 1),
  });
  return [
    heading(`Catch up: ${chat}`),
    live(host, async () => coverageTimeline(await loadCoverage(host.client, chat)), { class: "lw-card" }),
    section(
      "Memories",
      live(null, () => planner(host, chat, profile)),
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
  /** @param {boolean} force */
  const send = (force) => sendFile(client, "put", path`/chats/${id}`, [file], { force, automate: false });
  try {
    await send(false);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "would_lose_messages")) throw error;
    const message = `${error.message} Memories of those messages are switched off.`;
    if (!(await confirmDialog({ title: "Update it anyway?", message, confirm: "Update", danger: true }))) return;
    await send(true);
  }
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
 * The choices, with an estimate that follows them. Start runs only the request whose estimate is on show.
 * @param {Host} host
 * @param {string} chat
 * @param {HTMLSelectElement} profile
 */
async function planner(host, chat, profile) {
  const { client } = host;
  const [earlier] = await newestJobs(client, { chat, kind: "catchup" }, 1);
  const interval = h("input", {
    type: "number",
    ...inputProps(catalog().kinds.catchup.params.interval),
    value: localStorage.getItem(INTERVAL_KEY) ?? earlier?.params.interval ?? USUAL_INTERVAL,
    required: true,
  });
  const hidden = h("input", { type: "checkbox" });
  const profileField = field("Profile", profile);
  const edits = emitter();
  const choices = h(
    "div",
    { class: "lw-row lw-controls", oninput },
    field("Messages in each memory", interval),
    profileField,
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
      replace_excerpts: Boolean(profile.value),
    },
  });
  const start = action(host, "Start", run, { class: "lw-primary", disabled: true });
  let shownCalls = 0;

  function oninput() {
    start.disabled = true;
    if (interval.validity.valid) localStorage.setItem(INTERVAL_KEY, interval.value);
    edits.emit();
  }

  async function run() {
    const [shown, agreed] = [request(), shownCalls];
    const { estimate } = await client.post("/preflight", shown);
    if (estimate.calls <= agreed) return submitJob(host, shown);
    edits.emit();
    throw new Error("The chat has changed, so there is more to do. Look at the new estimate, then start.");
  }

  const estimate = live(anyOf(host, jobFeed(host), { onChange: edits.subscribe }), async () => {
    const [profiles, waiting] = await Promise.all([client.all("/profiles"), earlierWork(host, chat)]);
    const names = profiles.sort((one, other) => other.default - one.default).map(({ name }) => [name, name]);
    if (String(names.map(([name]) => name)) !== String([...profile.options].map(({ value }) => value)))
      withChoices(profile, names);
    profileField.hidden = profiles.length === 0;
    if (waiting || !interval.validity.valid) {
      start.disabled = true;
      return waiting ?? problem({ message: interval.validationMessage });
    }
    const asked = request();
    const report = await client.post("/preflight", asked);
    const needed = profiles.length ? report.estimate.calls > 0 : await hasUnremembered(host, chat);
    if (JSON.stringify(asked) !== JSON.stringify(request())) return h("p", { class: "lw-muted" }, "Estimating…");
    shownCalls = report.estimate.calls;
    start.disabled = !(needed && report.ok);
    return estimateView(report, needed);
  });
  return [choices, h("div", { role: "status" }, estimate), h("div", null, start)];
}

/**
 * Says which earlier job must be dealt with before another catch-up starts, if there is one.
 * @param {Host} host
 * @param {string} chat
 */
async function earlierWork({ client }, chat) {
  const kind = ["catchup", "memory"];
  const [[draft], [moving], [latest]] = await Promise.all([
    newestJobs(client, { chat, kind, state: "needs_review" }, 1),
    newestJobs(client, { chat, kind, state: ["queued", "running"] }, 1),
    newestJobs(client, { chat, kind: "catchup" }, 1),
  ]);
  if (draft)
    return h("p", null, "A memory of this chat waits for you. ", link("Review it", "reviews", { chat }), " first.");
  if (moving) return h("p", null, "Memories are being written. You can close this page and come back.");
  if (latest?.state !== "failed" && latest?.state !== "blocked") return null;
  const giveUp = latest.state === "failed" ? "dismiss" : "cancel";
  return h("p", null, `The last catch-up stopped. Retry it with the profile above, or ${giveUp} it to start another.`);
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
  async function take(file) {
    const doubts = await doubtsAbout(file, book, chat);
    const message = `${doubts.join(" ")} Its entries would become part of “${book}”.`;
    const question = { title: "Is this the right lorebook?", message, confirm: "Use it anyway", danger: true };
    if (doubts.length && !(await confirmDialog(question))) return;
    await client.put(path`/books/${book}`, file);
    host.changed();
  }
  const help = "With it, what it already remembers is not paid for again, and the download holds its entries too.";
  const awaited = books.some(({ name, awaited }) => name === book && awaited);
  const zone =
    awaited && dropZone(host, { label: `This chat uses the lorebook “${book}”. Drop its file here`, help, take });
  if (awaited && !(await client.get(path`/books/${book}/entries`, { limit: 1 })).items.length) return zone;
  const advice = awaited
    ? "The download holds only the new memories, under another name, so that it cannot replace your lorebook."
    : "In SillyTavern, import the file under World Info and bind it to the chat.";
  return [
    zone,
    h(
      "div",
      { class: "lw-row" },
      downloadButton(host, "Download the book", bookFile(book), "lw-primary"),
      link("Read the memories", "chats", { chat }),
    ),
    h("p", { class: "lw-muted" }, advice),
  ];
}

/**
 * The signs that a file is not the lorebook that a chat uses.
 * @param {File} file
 * @param {string} book
 * @param {string} chat
 */
async function doubtsAbout(file, book, chat) {
  // The service says what is wrong with a file that is no lorebook.
  const lorebook = await new Response(file).json().catch(() => null);
  const chats = new Set(Object.values(lorebook?.entries ?? {}).flatMap((entry) => entry?.STMB_chatId ?? []));
  const name = stemOf(file);
  const isNamedAlike = name === book || name.replace(/ ?\(\d+\)$/, "") === book; // a browser numbers its downloads
  return [
    !isNamedAlike && `The file is called “${name}”, but this chat uses “${book}”.`,
    chats.size > 0 && !chats.has(chat) && `Its memories are of another chat, “${[...chats][0]}”.`,
  ].filter(Boolean);
}
