/** The same living memory screen that SillyTavern shows. */

import { livingPanel } from "../../components/living/index.js";
import { chatFilter, heading } from "../parts.js";

/** @type {import("../shell.js").Page} */
export function livingPage(host, { chat }) {
  return [heading("Living memory", chatFilter(host)), livingPanel(host, chat ?? "")];
}
