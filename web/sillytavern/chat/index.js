/** Everything that Lorewright adds to SillyTavern's own chat, lorebook editor and command line. */

import { h } from "../../components/dom.js";
import { installBoundary } from "./boundary.js";
import { installClipButton } from "./clip-button.js";
import { installCommands } from "./commands.js";
import { installEditorButtons } from "./editor-buttons.js";
import { installMacros } from "./macros.js";
import { warnOfDoubleAutomation } from "./memory-books.js";
import { installRepairs } from "./repairs.js";
import { installSceneBar } from "./scene-bar.js";
import { installSceneMarkers } from "./scene-markers.js";

export { chatControlsPanel } from "./preferences.js";

/** @typedef {typeof import("../session.js").session} Session */

/** @param {Session} session */
export function installChatControls(session) {
  document.head.append(h("link", { rel: "stylesheet", href: new URL("chat.css", import.meta.url).href }));
  installSceneMarkers();
  installSceneBar(session);
  installBoundary(session);
  installRepairs(session);
  installClipButton(session);
  installEditorButtons(session);
  installCommands(session);
  installMacros(session);
  warnOfDoubleAutomation(session);
}
