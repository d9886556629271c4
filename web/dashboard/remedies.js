/** The remedies for errors whose screens only the dashboard has. */

import { openDialog } from "../components/dialog.js";
import { goTo } from "./address.js";
import { dailyCap } from "./limits.js";

/** @type {import("../components/remedies.js").Remedy[]} */
export const DASHBOARD_REMEDIES = [
  {
    label: "Change the daily cap",
    codes: ["daily_cap", "daily_cap_reached"],
    open: (host) => openDialog({ title: "Limits", body: dailyCap(host) }),
  },
  { label: "Open the books", codes: ["book_read_only", "entry_locked", "book_awaited"], open: () => goTo("books") },
];
