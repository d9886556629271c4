/**
 * The open chat's folds. They are kept on this device with a fingerprint of their messages, so that they work while
 * the service is away, and so that one is never laid over messages other than those the service saw.
 */

import { emitter } from "../../components/host.js";
import { oneAtATime } from "../../components/live.js";
import { anchorRange } from "../sync/anchors.js";
import { OpenChat, storyPrints } from "../sync/open-chat.js";
import { context, deviceStore, hash, on } from "../tavern-api.js";
import { locateFold } from "./positions.js";

/**
 * @import {Fold} from "../../components/panels/folds-parts.js"
 * @import {Session} from "../chat/index.js"
 * @import {AnchoredFold} from "./positions.js"
 *
 * @typedef {{sender: "custom" | "user" | "character", sender_name: string, auto_scroll: boolean}} FoldDisplay
 * @typedef {{folds: AnchoredFold[], showing: FoldDisplay}} FoldState
 */

/** @type {FoldState} */
const NONE = { folds: [], showing: { sender: "custom", sender_name: "Summary", auto_scroll: false } };

const changes = emitter();
let known = NONE;
let before = NONE;
/** @type {OpenChat | null} */
let open = null;

export const onFolds = changes.subscribe;

export const showing = () => known.showing;

/** The id of a fold that the last change brought, unless that was the opening of the chat. */
export const newest = () =>
  before === NONE ? undefined : known.folds.find(({ id }) => before.folds.every((old) => old.id !== id))?.id;

/**
 * Where the folds are now, each before those within it. One whose messages have changed is left out until the
 * service has seen the change.
 * @returns {Fold[]}
 */
export function folds() {
  if (!known.folds.length || !open?.isOpen) return [];
  const prints = foldPrints(context().chat);
  return known.folds.flatMap((fold) => locateFold(fold, prints, hash) ?? []);
}

/** @param {Session} session */
export function followFolds(session) {
  async function chatLoaded() {
    const chat = OpenChat.loaded();
    open = chat;
    setState(NONE);
    const stored = chat && session.pairing && (await deviceStore.get(storeKey(chat)));
    if (stored && open === chat && known === NONE) setState(stored);
  }

  const refresh = oneAtATime(async () => {
    const [chat, id] = [open, session.chat()];
    if (!session.pairing && known !== NONE) setState(NONE);
    if (!chat || !id || !session.connected) return;
    const answer = await session.news(id).catch(() => null); // the status line reports a service that is down
    if (!answer || open !== chat || !chat.isOpen || !context().chat.length) return;
    if (answer.folds.length && !session.isInStep(answer.chat.revision)) return; // the sync that is due will ask again
    const prints = answer.folds.length ? foldPrints(chat.messages) : [];
    const fresh = { folds: answer.folds.map((fold) => anchorRange(fold, prints, hash)), showing: answer.showing };
    if (known !== NONE && JSON.stringify(fresh) === JSON.stringify(known)) return;
    setState(fresh);
    await deviceStore.set(storeKey(chat), fresh);
  });

  on(["CHAT_CHANGED"], chatLoaded); // SillyTavern waits, so even the first reply has them
  session.onChange(refresh);
  session.onStatus(refresh);
  chatLoaded();
}

/**
 * A fold outlasts a cosmetic edit or a renamed speaker. Hiding counts, because a summary leaves out hidden messages.
 * @param {import("../sync/open-chat.js").Message[]} messages
 */
function foldPrints(messages) {
  return storyPrints(messages).map((print, at) => (messages[at].is_system ? -print : print));
}

/** @param {FoldState} fresh */
function setState(fresh) {
  [before, known] = [known, fresh];
  changes.emit();
}

/** @param {OpenChat} chat The key has no owner, because renaming a character changes that. */
const storeKey = ({ place, integrity }) => JSON.stringify(["folds", place.file, integrity]);
