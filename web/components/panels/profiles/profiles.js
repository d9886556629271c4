/** Which models write the memories. */

import { path } from "../../client.js";
import { action, h } from "../../dom.js";
import { joinWithDots } from "../../format.js";
import { live } from "../../live.js";
import { note, pill, row, section, stack } from "../kit/blocks.js";
import { collectionEditor, itemAction } from "../kit/collection.js";
import { NEW_PROFILE, profileBody, profileFields } from "./profile-fields.js";
import { testProfile } from "./profile-test.js";

/** @import {Host, ProfileOffer} from "../../host.js" */
/** @import {Values} from "../kit/form.js" */

/** @type {Record<string, string>} */
const ROUTES = { sillytavern: "Through SillyTavern", tab: "In a SillyTavern tab" };

/** @param {Host} host */
export function profilesPanel(host) {
  const { client } = host;
  /** @type {Map<string, HTMLElement>} Each profile's last test, which outlasts a redrawn list. */
  const testResults = new Map();

  /** @param {Values} profile */
  function testResultOf({ name }) {
    const slot = testResults.get(name) ?? h("div", { class: "lw-feedback", role: "status" });
    testResults.set(name, slot);
    return slot;
  }

  /** @type {(values: Values, saved: Values | null) => Promise<void>} */
  async function save(values, saved) {
    const name = saved?.name ?? values.name.trim();
    if (!saved && (await client.all("/profiles")).some((other) => other.name === name)) {
      throw new Error(`There is already a profile named ${name}.`);
    }
    await client.put(path`/profiles/${name}`, profileBody(values));
    testResults.delete(name);
    host.profileSaved?.();
  }

  /** @param {Values} profile */
  async function makeDefault(profile) {
    await client.put(path`/profiles/${profile.name}`, profileBody(profile), { query: { default: true } });
    host.changed();
  }

  const editor = collectionEditor(host, {
    route: "/profiles",
    model: "profile",
    noun: "profile",
    blank: NEW_PROFILE,
    advice: "A profile says which model writes your memories. Add one to begin.",
    fields: (saved) => profileFields(host, saved),
    save,
    badges: (profile) => [profile.default && pill("Default", "success"), profile.has_api_key && pill("Key saved")],
    summary: (profile) => [
      joinWithDots(ROUTES[profile.provider], profile.model, profile.base_url),
      profile.rejected_fields.length > 0 &&
        note(`The server refuses, and is no longer sent: ${profile.rejected_fields.join(", ")}.`),
      testResultOf(profile),
    ],
    actions: (profile) => [
      itemAction(host, profile, "Test", () => testProfile(host, profile, testResultOf(profile))),
      !profile.default && itemAction(host, profile, "Make default", () => makeDefault(profile)),
    ],
  });
  return stack(editor, host.connections && offers(host));
}

/** @param {Host} host */
function offers(host) {
  /** @param {ProfileOffer} offer */
  function offerRow({ label, name, profile }) {
    async function add() {
      await host.client.put(path`/profiles/${name}`, profile);
      host.profileSaved?.();
      host.changed();
    }
    return row(h("span", { class: "lw-grow" }, label), action(host, "Add", add, { "aria-label": `Add ${label}` }));
  }
  return live(host, async () => {
    const [offered = [], profiles] = await Promise.all([host.connections?.(), host.client.all("/profiles")]);
    const unused = offered.filter((offer) => !profiles.some((profile) => profile.name === offer.name));
    return unused.length > 0 && section("From SillyTavern", note("No key is copied."), unused.map(offerRow));
  });
}
