/** What a page gives every component, so that the same components run in SillyTavern and in the dashboard. */

/**
 * @typedef {"info" | "success" | "warning" | "error"} Level
 *
 * @typedef {object} ProfileOffer A ready-made profile for one of SillyTavern's own connections.
 * @property {string} label
 * @property {string} name
 * @property {Record<string, any>} profile
 *
 * @typedef {object} PromptReuse How a role-play prompt compares with the one before it, in characters.
 * @property {number} reused The length of the beginning that they share.
 * @property {number} length
 * @property {"tail" | "blocks" | "lorebook" | "speaker" | "history_start" | "above_history" | "within_history"} cause
 *   What the first difference is in.
 * @property {string} [book] The lorebook, if that is the cause.
 *
 * @typedef {object} Host
 * @property {import("./client.js").Client} client
 * @property {() => string | null} chat The id of the open chat.
 * @property {boolean} [chatIsChosen] The user picked that chat to work on, so its settings are shown first.
 * @property {(message: string, level?: Level) => void} notify Shows a passing notice, as plain text.
 * @property {(listener: () => void) => () => void} onChange Fires after `changed`, on a chat switch and when jobs
 *   finish. Returns a function that unsubscribes.
 * @property {() => void} changed "I changed something on the service: refresh and poll now."
 * @property {() => Promise<ProfileOffer[]>} [connections] Only in SillyTavern.
 * @property {() => void} [profileSaved] Only in SillyTavern: the tab starts taking calls at once, if a profile needs it.
 * @property {() => Promise<void>} [flush] Only in SillyTavern: syncs the open chat now.
 * @property {(chat: string) => Promise<Record<string, any> | null>} [news] Only in SillyTavern: the open chat's parts
 *   of `GET /chats/{chat}/sync`, which usually takes no request.
 * @property {(chat: string) => void} [dropSavedContext] Only in SillyTavern: forgets the context that this browser
 *   has saved for a chat.
 * @property {(speaker?: string | null) => PromptReuse | null} [promptReuse] Only in SillyTavern: for the last prompt
 *   that this tab sent in the open chat, or the last for that speaker.
 * @property {(position: number) => Promise<void> | void} [showMessage] Only in SillyTavern: scrolls the open chat to
 *   a message. The caller has closed its dialogs.
 */

/** A set of listeners, such as the one behind a host's `onChange` and `changed`. */
export function emitter() {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  return {
    /** @param {() => void} listener */
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    emit() {
      for (const listener of [...listeners]) listener();
    },
  };
}

/**
 * A source that fires whenever one of these does.
 * @param {...(Pick<Host, "onChange"> | null)} sources
 * @returns {Pick<Host, "onChange">}
 */
export function anyOf(...sources) {
  return {
    onChange(listener) {
      const stops = sources.map((source) => source?.onChange(listener));
      return () => {
        for (const stop of stops) stop?.();
      };
    },
  };
}
