/** Which models write the memories. */

import { path } from "../client.js";
import { action, fill, h, live, problem } from "../dom.js";
import { dotted, duration } from "../format.js";
import { note, pill, row, section, stack } from "./kit/blocks.js";
import { collectionEditor, itemAction } from "./kit/collection.js";
import { fieldsFor, inWordsOf } from "./kit/form.js";
import { NEW_PROFILE, profileBody, profileFields } from "./profile-fields.js";

/** @import {Host, ProfileOffer} from "../host.js" */
/** @import {Values} from "./kit/form.js" */

/** @param {Host} host */
export function profilesPanel(host) {
  const { client } = host;
  /** @type {Map<string, HTMLElement>} Each profile's last test, which outlasts a redrawn list. */
  const trials = new Map();

  /** @param {Values} profile */
  function trialOf({ name }) {
    const slot = trials.get(name) ?? h("div", { class: "lw-feedback", role: "status" });
    trials.set(name, slot);
    return slot;
  }

  /** @type {(values: Values, saved: Values | null) => Promise<void>} */
  async function save(values, saved) {
    const name = saved?.name ?? values.name.trim();
    if (!saved && (await client.all("/profiles")).some((other) => other.name === name)) {
      throw new Error(`There is already a profile named ${name}.`);
    }
    await client.put(path`/profiles/${name}`, profileBody(values));
    trials.delete(name);
  }

  /** @param {Values} profile */
  async function makeDefault(profile) {
    await client.put(path`/profiles/${profile.name}`, profileBody(profile), { query: { default: true } });
    host.changed();
  }

  const editor = collectionEditor(host, {
    route: "/profiles",
    noun: "profile",
    blank: NEW_PROFILE,
    advice: "A profile says which model writes your memories. Add one to begin.",
    fields: (saved) => profileFields(host, saved),
    save,
    badges: (profile) => [profile.default && pill("Default", "success"), profile.has_api_key && pill("Key saved")],
    summary: (profile) => [
      dotted(profile.provider === "sillytavern" && "Through SillyTavern", profile.model, profile.base_url),
      trialOf(profile),
    ],
    actions: (profile) => [
      itemAction(host, profile, "Test", () => test(host, profile, trialOf(profile))),
      !profile.default && itemAction(host, profile, "Make default", () => makeDefault(profile)),
    ],
  });
  return stack(editor, host.connections && offers(host));
}

/** @type {(host: Host, profile: Values, slot: HTMLElement) => Promise<void>} */
async function test(host, profile, slot) {
  fill(slot, note("Asking the model for one short memory…"));
  try {
    const timeout = Math.ceil(profile.timeout_seconds + 30) * 1000;
    const trial = await host.client.post(path`/profiles/${profile.name}/test`, {}, { timeout });
    if (trial.ok) {
      const message = `It works. The model answered in ${duration(trial.seconds)}.`;
      fill(slot, problem({ message, hint: trial.memory.content }, "success"));
    } else {
      const fields = fieldsFor(await profileFields(host, profile), profile);
      const reply = trial.reply && h("details", null, h("summary", null, "What the model wrote"), note(trial.reply));
      fill(slot, problem(inWordsOf(fields, trial.problem)), reply);
    }
  } catch (error) {
    fill(slot, problem(error));
  }
}

/** @param {Host} host */
function offers(host) {
  /** @param {ProfileOffer} offer */
  function offerRow({ label, name, profile }) {
    const add = () => host.client.put(path`/profiles/${name}`, profile).then(() => host.changed());
    return row(h("span", { class: "lw-grow" }, label), action(host, "Add", add, { "aria-label": `Add ${label}` }));
  }
  return live(host, async () => {
    const [offered = [], profiles] = await Promise.all([host.connections?.(), host.client.all("/profiles")]);
    const unused = offered.filter((offer) => !profiles.some((profile) => profile.name === offer.name));
    return unused.length > 0 && section("From SillyTavern", note("No key is copied."), unused.map(offerRow));
  });
}
