/** What groups and Narrator Mode add to SillyTavern. In a solo chat none of it does anything. */

import { h } from "../../components/dom.js";
import { on } from "../tavern-api.js";
import { installCastDrawer } from "./drawer.js";
import { noteGeneration, routeLore } from "./lore.js";
import { noteRenamedCard } from "./renamed-cards.js";
import { keepSnapshots } from "./snapshots.js";
import { castChanges } from "./state.js";

/** @param {import("../chat/index.js").Session} session */
export function installCast(session) {
  document.head.append(h("link", { rel: "stylesheet", href: new URL("cast.css", import.meta.url).href }));
  on(["GENERATION_AFTER_COMMANDS"], noteGeneration);
  on(["WORLDINFO_ENTRIES_LOADED"], routeLore);
  on(["CHARACTER_RENAMED"], noteRenamedCard);
  on(["GROUP_UPDATED", "CHARACTER_RENAMED"], () => session.syncSoon());
  castChanges.subscribe(session.changed);
  keepSnapshots();
  installCastDrawer(session);
}
