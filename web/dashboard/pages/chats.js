/** Every chat with its coverage, and one chat in full. */

import { path } from "../../components/client.js";
import { deletedChatsQuestion } from "../../components/deleted-chats.js";
import { confirmDialog } from "../../components/dialog.js";
import { action, empty, h, problem } from "../../components/dom.js";
import { count, messageRange } from "../../components/format.js";
import { backlogQuestion } from "../../components/jobs/backlog.js";
import { jobsDrawer } from "../../components/jobs/drawer.js";
import { live } from "../../components/live.js";
import { pill, row } from "../../components/panels/kit/blocks.js";
import { startJob } from "../../components/panels/kit/jobs.js";
import { renameOffers } from "../../components/rename-offer.js";
import { panelButtons } from "../../components/story/expert.js";
import { addressOf, goTo, link } from "../address.js";
import { coverageTimeline, loadCoverage } from "../coverage.js";
import { entryLists } from "../entry.js";
import { bookFile, downloadButton, heading, section } from "../parts.js";
import { noChats } from "./story.js";

/**
 * @import {Host} from "../../components/host.js"
 * @import {Coverage} from "../coverage.js"
 */

/** Coverage costs two requests a chat, so older chats show theirs only when opened. */
const TIMELINES = 8;
const GAPS_NAMED = 5;
const MESSAGES_A_MEMORY = 50;

/** @type {import("../shell.js").Page} */
export function chatsPage(host, { chat }) {
  return chat ? chatPage(host, chat) : [heading("Chats"), live(host, () => chatList(host))];
}

/** @param {Host} host */
async function chatList(host) {
  const { client } = host;
  const chats = (await client.all("/chats")).sort((one, other) => other.revision - one.revision);
  if (chats.length === 0) return noChats();
  const coverages = await Promise.all(chats.slice(0, TIMELINES).map(({ id }) => loadCoverage(client, id)));
  return chats.map(({ id, message_count, deleted_in_sillytavern }, index) =>
    h(
      "article",
      { class: "lw-card lw-stack" },
      h("h2", { dir: "auto" }, link(id, "chats", { chat: id })),
      deletion(host, id, deleted_in_sillytavern),
      coverages[index]
        ? coverageTimeline(coverages[index])
        : h("p", { class: "lw-muted" }, count(message_count, "message")),
      coverages[index]?.chat.automation.backlog && backlogQuestion(host, id, coverages[index].chat.automation.backlog),
    ),
  );
}

/** @type {(host: Host, id: string, state: "ask" | "kept" | null) => HTMLElement[] | null} */
const deletion = (host, id, state) =>
  state && [
    row(pill(state === "kept" ? "Deleted in SillyTavern, kept here" : "Deleted in SillyTavern", "warning")),
    ...(state === "ask" ? [deletedChatsQuestion(host, [id])] : []),
  ];

/**
 * @param {Host} host
 * @param {string} id
 */
function chatPage(host, id) {
  const entryList = entryLists(host);
  /** @type {Promise<Coverage> | null} The two halves of the page ask at the same moment, and share the answer. */
  let loading = null;
  const load = () => {
    loading ??= loadCoverage(host.client, id);
    setTimeout(() => (loading = null));
    return loading;
  };
  const entries = live(host, async () => {
    const found = (await load()).entries;
    return found.length
      ? entryList(found)
      : empty(
          "Nothing is remembered yet. ",
          link("Catch up", "catch-up", { chat: id }),
          " to write the first memories.",
        );
  });

  async function remove() {
    const message = `Lorewright's copy of “${id}” is erased, with its jobs, prompts and replies, and what later chats remember from it. Its book stays, and so does the chat in SillyTavern.`;
    if (!(await confirmDialog({ title: "Forget this chat?", message, confirm: "Forget", danger: true }))) return;
    await host.client.delete(path`/chats/${id}`);
    goTo("chats");
  }

  /** @type {(label: string, page: string) => HTMLElement} */
  const pageButton = (label, page) => h("a", { class: "lw-button", href: addressOf(page, { chat: id }) }, label);
  return [
    heading(
      id,
      pageButton("Story", "story"),
      pageButton("Catch up", "catch-up"),
      pageButton("Living memory", "living"),
      panelButtons(host, ["consolidation", "side-prompts"]),
      pageButton("Settings", "settings"),
      downloadButton(host, "Download the chat", { address: path`/chats/${id}/export`, name: `${id}.jsonl` }),
      action(host, "Forget", remove, { class: "lw-danger lw-quiet" }),
    ),
    live(host, async () => overview(host, await load()), { class: "lw-card lw-stack" }),
    h("div", { class: "lw-columns" }, section("Entries", entries), section("Jobs", jobsDrawer(host))),
  ];
}

/**
 * @param {Host} host
 * @param {Coverage} coverage
 */
function overview(host, coverage) {
  const { id, book, gaps, stale, renames, deleted_in_sillytavern, highest_processed: boundary } = coverage.chat;
  /** @type {(message: string, label: string, work: () => unknown) => HTMLElement} */
  const repair = (message, label, work) =>
    h(
      "div",
      { class: "lw-row lw-repair" },
      problem({ message }, "warning"),
      action(host, label, work, { "data-key": label }),
    );
  const named = gaps.slice(0, GAPS_NAMED).map(messageRange).join(", ") + (gaps.length > GAPS_NAMED ? " and more" : "");
  const regeneration = { kind: "regeneration_batch", chat: id, params: { which: "stale" } };
  const regenerate = () => startJob(host, "Regenerate stale entries", regeneration);
  const unremembered = { start: 0, end: boundary, interval: MESSAGES_A_MEMORY, skip_remembered: true };
  const fillGaps = () => startJob(host, "Fill the gaps", { kind: "catchup", chat: id, params: unremembered });
  return [
    deleted_in_sillytavern && row(pill("Deleted in SillyTavern", "warning")),
    coverageTimeline(coverage),
    ...renameOffers(host, { id, renames }),
    gaps.length > 0 && repair(`No memory covers ${named}.`, "Fill the gaps", fillGaps),
    stale.length > 0 &&
      repair(
        `The story has changed under ${count(stale.length, "entry", "entries")}.`,
        "Regenerate stale entries",
        regenerate,
      ),
    book &&
      h(
        "div",
        { class: "lw-row" },
        h("span", { class: "lw-grow" }, "Memory Book: ", link(book, "books", { book })),
        downloadButton(host, "Download the book", bookFile(book)),
      ),
  ];
}
