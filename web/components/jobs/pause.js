/** Pausing and resuming the queue. */

import { action, h } from "../dom.js";
import { mounted } from "../live.js";
import { jobFeed } from "./feed.js";

/**
 * The one button that does both, and a notice that shows while the queue is paused.
 * @param {import("../host.js").Host} host
 */
export function pauseControls(host) {
  const feed = jobFeed(host);
  const toggle = action(host, "Pause", async () => {
    feed.paused = (await host.client.post(feed.paused ? "/queue/resume" : "/queue/pause")).paused;
    draw();
    host.changed();
  });
  const words = "The queue is paused in all chats. Calls under way finish and are saved; nothing new starts.";
  const notice = mounted(start, { role: "status", hidden: true }, h("div", { class: "lw-problem lw-warning" }, words));

  function draw() {
    toggle.textContent = feed.paused ? "Resume" : "Pause";
    toggle.classList.toggle("lw-primary", feed.paused);
    notice.hidden = !feed.paused;
  }

  function start() {
    draw();
    return feed.onChange(draw);
  }

  return { toggle, notice };
}
