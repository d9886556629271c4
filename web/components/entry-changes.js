/** Changes to a lorebook entry's fields, in the words of SillyTavern's editor. */

/** @type {Record<string, string>} */
const LABELS = {
  comment: "Title",
  key: "Keywords",
  keysecondary: "Secondary keywords",
  disable: "Switched off",
  constant: "Always sent",
  vectorized: "Found by meaning",
  selectiveLogic: "Secondary keywords needed",
  probability: "Chance in percent",
  role: "Sent as",
  characterFilter: "Only for",
  STMB_start: "First message",
  STMB_end: "Last message",
};
/** @type {Record<string, string[]>} The names of a numbered choice. */
const CHOICES = {
  role: ["System", "User", "Assistant"],
  selectiveLogic: ["Any", "Not all", "None", "All"],
  position: [
    ...["Before the character", "After the character", "Before the Author's Note", "After the Author's Note"],
    ...["At a depth in the chat", "Before the examples", "After the examples", "In an outlet"],
  ],
};
/** What programs note in an entry for their own use. */
const BOOKKEEPING = /^(stmb|stmemorybooks|lorewright|uid$|displayIndex$|addMemo$|disabledBySummaryId$|extensions$)/i;

/**
 * Leaves out bookkeeping, and a field that SillyTavern only filled in with its default.
 * @param {Record<string, {before: unknown, after: unknown}>} fields By their lorebook names.
 */
export function describeChanges(fields) {
  return Object.entries(fields)
    .filter(([name]) => Object.hasOwn(LABELS, name) || !BOOKKEEPING.test(name))
    .filter(([, { before, after }]) => !(isUnset(before) && isUnset(after)))
    .map(([name, { before, after }]) => ({
      label: labelOf(name),
      before: word(name, before),
      after: word(name, after),
    }));
}

/** @type {(value: unknown) => boolean} */
const isUnset = (value) => (value && typeof value === "object" ? Object.values(value).every(isUnset) : !value);

/** @param {string} name */
function labelOf(name) {
  if (Object.hasOwn(LABELS, name)) return LABELS[name];
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase();
  return words.replace(/^./, (first) => first.toUpperCase());
}

/** @type {(name: string, value: any) => string} */
function word(name, value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return CHOICES[name]?.[value] ?? String(value);
  if (isUnset(value)) return "none";
  if (name === "characterFilter")
    return `${value.isExclude ? "everyone but " : ""}${word("", [value.names, value.tags])}`;
  if (typeof value !== "object") return String(value);
  return Object.values(value)
    .flatMap((part) => (isUnset(part) ? [] : word("", part)))
    .join(", ");
}
