/** Who plays a chat: its group, its cards and the player's persona. The service picks the chat's story from them. */

import { context, selectedPersona } from "../tavern-api.js";
import { personaOf, shortened } from "./persona.js";

/**
 * @import {OpenChat} from "../sync/open-chat.js"
 * @import {Card} from "./persona.js"
 * @typedef {{group: string | null, group_id: string | null, cards: Card[], persona: Card | null}} Players
 */

/**
 * The fields of the service's copy that are out of date, with their present values. Null if there are none.
 * @param {OpenChat} chat
 * @param {Players} known
 */
export function changedPlayers(chat, known) {
  const changed = Object.entries(playersOf(chat, known)).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(Reflect.get(known, name)),
  );
  return changed.length ? Object.fromEntries(changed) : null;
}

/** @type {(chat: OpenChat, known: Players) => Players} */
function playersOf({ place, messages }, known) {
  /** @type {{groups: {id: string, name: string, members: string[]}[], characters: (Card & {shallow?: boolean})[]}} */
  const { groups, characters } = context();
  const group = groups.find(({ id }) => place.group && id === place.owner);
  const cards = (group?.members ?? [place.owner])
    .flatMap((one) => characters.find(({ avatar }) => avatar === one) ?? [])
    // SillyTavern loads a shallow card's description only when it is needed.
    .map((card) =>
      card.shallow ? { ...known.cards.find(({ avatar }) => avatar === card.avatar), ...nameOf(card) } : card,
    );
  const { name1, powerUserSettings } = context();
  const personas = {
    selected: { avatar: selectedPersona(), name: name1 },
    names: powerUserSettings.personas ?? {},
    details: powerUserSettings.persona_descriptions ?? {},
  };
  return {
    group: group?.name ?? null,
    group_id: group ? String(group.id) : null,
    cards: cards.map(shortened),
    persona: personaOf(messages, cards.length, personas, known.persona),
  };
}

/** @param {Card} card */
const nameOf = ({ avatar, name }) => ({ avatar, name });
