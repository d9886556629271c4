/** Condensing memories into Arcs, Arcs into Chapters, and so on up. */

import { catalog } from "../catalog.js";
import { path } from "../client.js";
import { action, empty, h } from "../dom.js";
import { count, sentenceCase } from "../format.js";
import { live } from "../live.js";
import { entryFields } from "./entry-fields.js";
import { formDialog, note, pill, row, section, stack } from "./kit/blocks.js";
import { advanced, check, choice, choices, number, text } from "./kit/fields.js";
import { profileField, startJob } from "./kit/jobs.js";
import { entryOption, optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Fields, Option, Values} from "./kit/form.js" */

const PROMPTS = "/prompts/consolidation";
const USUAL_MINIMUM = 5;

/** @param {number} tier */
const tierName = (tier) => sentenceCase(catalog().consolidation_tiers[tier] ?? `tier ${tier}`);

/** The tiers that are made by condensing, which is all but the scene memories. @returns {Option[]} */
const summaryTiers = () => [...catalog().consolidation_tiers.keys()].slice(1).map((tier) => [tier, tierName(tier)]);

/** @type {(host: Host, chat: string) => Promise<Values[]>} */
const tiersOf = (host, chat) => host.client.all(path`/chats/${chat}/tiers`);

/** @type {(tier: number, sources: number) => string} */
const sourcesOf = (tier, sources) =>
  tier === 1 ? count(sources, "memory", "memories") : count(sources, tierName(tier - 1), plural(tier - 1));

/** @param {number} tier */
const plural = (tier) => tierName(tier).replace(/s?$/, "s");

/** @param {Host} host */
export function consolidationPanel(host) {
  const chat = host.chat();
  return stack(
    note("Memories are condensed into Arcs, Arcs into Chapters, and so on. It never starts by itself."),
    chat && live(host, async () => tierList(host, chat, await tiersOf(host, chat))),
    section(
      "Settings",
      settingsForm(host, () => settingFields(host)),
    ),
  );
}

/**
 * Asks whether to consolidate a tier that has become ready. Most of the time it shows nothing.
 * @param {Host} host
 * @param {string} chat
 * @param {{tier: number, sources: number}[]} [notices] The tiers to ask about, if the caller has them.
 * @returns {Promise<HTMLElement[]>}
 */
export async function tierNotices(host, chat, notices) {
  notices ??= (await tiersOf(host, chat))
    .filter(({ notice }) => notice)
    .map(({ tier, sources }) => ({ tier, sources: sources.length }));
  return notices.map(({ tier, sources }) => {
    const open = async () => openConsolidation(host, chat, (await tiersOf(host, chat))[tier - 1]);
    const later = () => host.client.post(path`/chats/${chat}/tiers/${tier}/later`).then(() => host.changed());
    return h(
      "div",
      { class: "lw-problem lw-info lw-stack" },
      `${sourcesOf(tier, sources)} can be condensed into ${plural(tier)}.`,
      row(action(host, "Consolidate", open, { class: "lw-primary" }), action(host, "Later", later)),
    );
  });
}

/** @type {(host: Host, chat: string, tiers: Values[]) => HTMLElement | HTMLElement[]} */
function tierList(host, chat, tiers) {
  const withSources = tiers.filter((tier) => tier.sources.length);
  if (!withSources.length) return empty("There is nothing to condense yet. Make some memories first.");
  return withSources.map((tier) =>
    h(
      "div",
      { class: "lw-card lw-row", role: "group", "aria-label": plural(tier.tier) },
      h(
        "div",
        { class: "lw-grow" },
        h("strong", null, plural(tier.tier)),
        note(`From ${sourcesOf(tier.tier, tier.sources.length)}`),
      ),
      tier.ready ? pill("Ready", "success") : pill(`Waits for ${tier.minimum}`),
      action(host, "Consolidate", () => openConsolidation(host, chat, tier), { "data-key": tier.name }),
    ),
  );
}

/** @type {(host: Host, chat: string, tier: Values) => Promise<void>} */
async function openConsolidation(host, chat, { tier, sources }) {
  const [prompts, profile] = await Promise.all([
    optionsAt(host, PROMPTS, [null, "As in the settings"]),
    profileField(host),
  ]);
  const options = sources.map(entryOption);
  const title = `Make ${plural(tier)}`;
  formDialog(host, {
    title,
    confirm: "Consolidate",
    values: { tier, uids: options.map((/** @type {Option} */ [uid]) => uid), disable_sources: true, review: true },
    fields: [
      choices("uids", "Sources", options),
      check("disable_sources", "Switch off the sources that were condensed", {
        help: "They stay in the book, and come back if you delete or undo the summary.",
      }),
      check("review", "Let me review the summaries before they are saved"),
      choice("prompt", "Prompt", prompts, { advanced: true }),
      profile,
    ],
    submit: ({ review, profile, ...params }) =>
      startJob(host, title, { kind: "consolidation", chat, params, review, profile }),
  });
}

/** @type {(host: Host) => Promise<Fields>} */
async function settingFields(host) {
  const prompts = await optionsAt(host, PROMPTS);
  const minimum = { blank: null, props: { placeholder: USUAL_MINIMUM } };
  return (values) => [
    choice("consolidation.prompt", "Prompt", prompts),
    choices("consolidation.notify_tiers", "Tell me when there is enough for a new", summaryTiers()),
    ...advanced(
      ...summaryTiers().map(([tier]) =>
        number(`consolidation.minimums.${tier}`, `Fewest sources for ${plural(tier)}`, minimum),
      ),
      number("consolidation.per_pass", "Sources in one call"),
      number("consolidation.max_passes", "Most calls in one run"),
      number("consolidation.token_budget", "Most tokens in one call", {
        blank: null,
        props: { placeholder: "As for memories" },
      }),
      text("consolidation.arc_title_format", "Title format of Arcs", {
        blank: null,
        props: { placeholder: "[ARC 000] - {{title}}" },
      }),
      ...entryFields("consolidation.entry", values),
    ),
  ];
}
