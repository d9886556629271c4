/** Finding the persona that plays a chat. Nothing here touches SillyTavern. */

/**
 * @typedef {{avatar: string, name: string, description?: string}} Card
 *
 * @typedef {object} Personas SillyTavern's, by avatar file.
 * @property {Card} selected
 * @property {Record<string, string>} names
 * @property {Record<string, {description?: string}>} details
 */

const LONGEST_DESCRIPTION = 2000;
const LONGEST_NAME = 200;

/** @type {(text: string, length: number) => string} */
const cut = (text, length) =>
  [...text.slice(0, 2 * length).replace(/\0|\p{Surrogate}/gu, "")].slice(0, length).join("");

/**
 * A card exactly as the service would answer with it, so that an unchanged one is not sent again.
 * @type {(card: Card) => Card}
 */
export function shortened({ avatar, name, description }) {
  const beginning = cut(String(description ?? ""), LONGEST_DESCRIPTION);
  return { avatar, name, ...(beginning && { description: beginning }) };
}

/**
 * The author of the player's last message. The selected persona counts only while the chat is at its greetings.
 * @param {Record<string, any>[]} messages
 * @param {number} greetings How many messages a new chat can begin with.
 * @param {Personas} personas
 * @param {Card | null} known The persona that the service has.
 * @returns {Card | null} Null if it cannot be told. The service then goes by the name on the messages.
 */
export function personaOf(messages, greetings, { selected, names, details }, known) {
  const last = messages.findLast(({ is_user }) => is_user);
  const name = cut(String((last ?? (messages.length > greetings ? known : selected))?.name ?? ""), LONGEST_NAME);
  const namesakes = Object.keys(names).filter((avatar) => names[avatar] === name);
  const byName = known?.name === name ? known.avatar : namesakes.length === 1 && namesakes[0];
  const avatar = last || messages.length > greetings ? avatarIn(last?.force_avatar) || byName : selected.avatar;
  if (!name || !avatar) return null;
  const described = details[avatar] ?? (known?.avatar === avatar ? known : null); // a deleted persona keeps its own
  return shortened({ avatar, name, description: described?.description });
}

/** @param {unknown} address Of a message's picture: a thumbnail, or in older chats the file itself. */
function avatarIn(address) {
  const [file, query] = String(address ?? "").split("?");
  const thumbnail = new URLSearchParams(query);
  const avatar = thumbnail.get("type") === "persona" ? thumbnail.get("file") : /^\/?User Avatars\/(.+)/.exec(file)?.[1];
  return cut(avatar ?? "", LONGEST_NAME);
}
