// Formats numbers and names for people.

/**
 * Quotes a name for a sentence. It replaces the characters that would change the direction of the text that follows.
 * @param {string} name
 */
export const quoted = (name) => `“${name.replace(/\p{Bidi_Control}/gu, "\ufffd")}”`;

/** @param {{ spectator?: boolean }} player */
export const role = ({ spectator }) => (spectator ? "spectator" : "player");

/** @param {{ id: number, spectator?: boolean }} player */
export const playerName = ({ id, spectator }) => `${spectator ? "Spectator" : "Player"} ${id}`;

/** @param {number} value */
export const count = (value) => Math.round(value).toLocaleString("en");

/** @param {number} share from 0 to 1 */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @param {number} ms */
export const milliseconds = (ms) => `${Number(ms.toPrecision(3))} ms`;

/** @param {number} seconds */
export const duration = (seconds) =>
  seconds < 0.001 ? `${Number((seconds * 1e6).toFixed(1))} µs` : milliseconds(seconds * 1000);

/** @param {number} bytes per second */
export function rate(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}/s`;
}

/**
 * Formats an entity's key as its id, which is its index and its generation.
 * @param {number} key
 */
export const entityId = (key) => `${key % 65536}v${Math.floor(key / 65536)}`;

/**
 * Rounds up to 1, 2 or 5 times a power of ten.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}
