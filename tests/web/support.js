/** Seeded randomness, a hash and messages for the unit tests. */

import { createHash } from "node:crypto";

const CASES = 300;

/** Stands in for SillyTavern's string hash. */
export const hash = (text) => createHash("sha256").update(text).digest().readUIntBE(0, 6);

export const message = (mes, more) => ({ name: "Mira", mes, send_date: "today", ...more });

export const range = (length) => Array.from({ length }, (_, index) => index);

/** Runs `check` once for each seed. It is given `below(n)`, a random whole number under `n`. A failure names its seed. */
export function forEachSeed(check) {
  for (const seed of range(CASES)) {
    let draws = 0;
    try {
      check((limit) => hash(`${seed} ${draws++}`) % limit);
    } catch (cause) {
      throw new Error(`The property fails for seed ${seed}.`, { cause });
    }
  }
}
