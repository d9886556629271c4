/** Living beside the Memory Books extension, whose command and macro names Lorewright otherwise answers to. */

import { context, load } from "../tavern-api.js";

/** @import {Session} from "./index.js" */

const extensions = await load("extensions");

export const hasMemoryBooks = () => hasExtension(/memory ?books$/i);

/**
 * Finds an extension by its manifest, because it may register its commands seconds after everything else has loaded.
 * @param {RegExp} pattern For its folder or its display name.
 */
export function hasExtension(pattern) {
  const { extensionSettings, getExtensionManifest } = context();
  /** @type {string[]} */
  const installed = extensions.extensionNames;
  return installed
    .filter((folder) => !extensionSettings.disabledExtensions.includes(folder))
    .some((folder) => [folder, getExtensionManifest(folder)?.display_name].some((name) => pattern.test(name)));
}

/** @param {Session} session */
export function warnOfDoubleAutomation(session) {
  if (!hasMemoryBooks()) return;
  let warned = false;
  session.onChange(() => {
    const theirs = context().extensionSettings.STMemoryBooks?.moduleSettings?.autoSummaryEnabled;
    if (warned || !theirs || !session.state()?.settings.auto_memory.enabled) return;
    warned = true;
    const cost =
      "Memory Books and Lorewright both make memories automatically, so each scene is paid for and saved twice.";
    session.notify(`${cost} Turn that off in one of them.`, "warning");
  });
}
