/** Numbers, times and names as people read them. */

/**
 * "1 memory", "1,200 memories".
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(1, Math.round(seconds));
  if (whole < 60) return `${whole} s`;
  const minutes = Math.round(whole / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * The time of day, with the date unless that is today.
 * @param {string} iso
 * @param {"short" | "medium"} [timeStyle]
 */
export function formatTime(iso, timeStyle = "short") {
  const date = new Date(iso);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { timeStyle, dateStyle: today ? undefined : "medium" });
}

/** @param {{start: number, end: number}} range */
export function messageRange({ start, end }) {
  return start === end ? `message ${start}` : `messages ${start}–${end}`;
}

/**
 * "needs_review" becomes "Needs review".
 * @param {string} name
 */
export function sentenceCase(name) {
  return name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
}

/**
 * Joins the parts that are there.
 * @param {...unknown} parts
 */
export function joinWithDots(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/**
 * An amount in whatever currency the user's prices are in. A call can cost far less than a hundredth.
 * @param {number} amount
 */
export function money(amount) {
  const digits =
    amount > 0 && amount < 0.1
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return amount.toLocaleString(undefined, digits);
}

/** @typedef {{calls: number, prompt_tokens: number, cost: number | null}} Estimate */

/**
 * The price of an estimate's prompts, as the end of a sentence. It is empty without prices.
 * @param {Estimate} estimate
 */
export function priceClause({ cost }) {
  return cost === null ? "" : `, which cost ${money(cost)} before the replies`;
}

/** @param {Estimate} estimate */
export function estimateText(estimate) {
  const { calls, prompt_tokens } = estimate;
  return calls
    ? `About ${count(calls, "model call")} and ${count(prompt_tokens, "prompt token")}${priceClause(estimate)}.`
    : "No model calls.";
}
