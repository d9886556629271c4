/** The Lorebook Ordering extension's settings in a character's book. */

/** @typedef {{onlyWhenSpeaking?: boolean, characterOverrides?: Record<string, object>}} Ordering */

/**
 * The file's settings, plus the characters that only the service lists. Adding one turns `onlyWhenSpeaking` on, even
 * if the user had it off; their other settings stay.
 * @param {Ordering | undefined} saved
 * @param {Ordering | undefined} offered
 * @returns {Ordering | undefined} Nothing, if there is nobody to add.
 */
export function withNewOverrides(saved, offered) {
  const characterOverrides = { ...offered?.characterOverrides, ...saved?.characterOverrides };
  if (Object.keys(characterOverrides).length === Object.keys(saved?.characterOverrides ?? {}).length) return undefined;
  return { ...offered, ...saved, onlyWhenSpeaking: true, characterOverrides };
}
