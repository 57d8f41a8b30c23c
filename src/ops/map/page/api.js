// The server's routes, and the types of their answers.

import { askForSecret, storedSecret } from "./login.js";

/**
 * @typedef {Record<"round_trip_us" | "jitter_us" | "loss" | "down" | "up" | "budget" | "resends", number>} Link
 *
 * @typedef {object} Player
 * @property {number} id
 * @property {string} client
 * @property {boolean} [spectator]
 * @property {[number, number, number]} at the avatar's position, or a spectator's viewpoint
 * @property {number | null} team
 * @property {Link | null} link
 * @property {number | null} entity the key of its avatar
 * @property {boolean} [seen] false if the viewer is not sent its avatar
 *
 * @typedef {{ name: string, value: unknown, sent: boolean, left_out: number }} Field
 *
 * @typedef {object} Inspected
 * @property {number} key
 * @property {string} kind
 * @property {string} id
 * @property {number | null} owner
 * @property {number | null} team
 * @property {number | null} parent
 * @property {boolean} seen
 * @property {Field[]} fields
 *
 * @typedef {object} Frame
 * @property {number} tick
 * @property {[number, number, number, number]} bounds the lowest x and z, then the highest
 * @property {string[]} kinds the first kind is for players, and the last is for effects
 * @property {number | null} sector_size
 * @property {[x: number, z: number, isActive: boolean][]} sectors
 * @property {Player[]} players with the spectators
 * @property {[key: number, kind: number, x: number, z: number][]} entities
 * @property {number} left_out
 * @property {number | null} viewer
 * @property {Inspected | null} inspected
 * @property {string | null} level changes when the walls do
 * @property {number | null} [first_differing_tick]
 *
 * @typedef {{ walls: [x1: number, z1: number, x2: number, z2: number][], left_out: number }} Level
 *
 * @typedef {object} Totals since the server started
 * @property {number} seconds
 * @property {number} tick_seconds
 * @property {number[]} tick_buckets
 * @property {number[]} tick_bounds_us
 * @property {number} bytes_down
 * @property {number} bytes_up
 *
 * @typedef {"sessions" | "effects" | "monsters"} Pool
 * @typedef {Totals & Record<Pool, [active: number, capacity: number]>} Figures
 * @typedef {{ name: string, players?: number }} Room
 * @typedef {{ program: string, has_secret: boolean, schema_file: string | null }} Swarm what a command that starts bots needs
 * @typedef {{ room: string, player: number, client: string, spectator?: boolean }} Match
 * @typedef {{ ticks: number, ticks_per_second: number, damage: string | null }} Recording
 *
 * @typedef {object} Overview
 * @property {string} instance differs for each process
 * @property {"running" | "draining" | "stalled"} state
 * @property {Swarm} [swarm]
 * @property {string} game
 * @property {Room[]} [rooms]
 * @property {Figures} [figures]
 * @property {Recording} [replay]
 *
 * @typedef {{ name: string, bytes: number }} Bytes
 *
 * @typedef {object} Profile totals since the server started
 * @property {number} seconds
 * @property {number} ticks
 * @property {number} bytes_sent
 * @property {(Bytes & { fields: Bytes[] })[]} kinds
 * @property {Bytes[]} messages
 * @property {Bytes[]} overhead
 * @property {{ name: string, seconds: number }[]} phases
 * @property {{ name: string, seconds: number, calls: number }[]} hooks
 */

/** A server with a stalled loop still answers in about a second, so a later answer means that the process hangs. */
const LATE_MS = 1800;
const TIMEOUT_MS = 15_000;
/** Names this page to a replay, which gives up a seek when the same page asks for another. */
const PAGE = crypto.getRandomValues(new Uint32Array(1))[0];

/** The server has answered with an error. */
export class Refused extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const isNotFound = (error) => error instanceof Refused && error.status === 404;

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refused ? error.message : "the server does not answer");

/**
 * @param {string} path
 * @param {object} [options]
 * @param {object} [options.body] if given, the request is a POST
 * @param {AbortSignal} [options.signal] replaces the timeout
 * @param {() => void} [options.onLate] is called if the answer is late. The request goes on, so a slow link still works
 */
async function request(path, { body, signal, onLate = () => {} } = {}) {
  for (;;) {
    const secret = storedSecret();
    const late = setTimeout(onLate, LATE_MS);
    try {
      const response = await fetch(path, {
        headers: { "Content-Type": "application/json", ...(secret && { Authorization: `Bearer ${secret}` }) },
        signal: signal ?? AbortSignal.timeout(TIMEOUT_MS),
        ...(body && { method: "POST", body: JSON.stringify(body) }),
      });
      if (response.ok) return response.status === 204 ? undefined : await response.json();
      if (response.status !== 401) throw new Refused(response.status, (await response.json()).message);
    } finally {
      clearTimeout(late);
    }
    if (secret === storedSecret()) await askForSecret(secret !== null);
  }
}

/** @type {(onLate: () => void) => Promise<Overview>} */
export const overview = (onLate) => request("v1/map/server", { onLate });

/** @type {(query: URLSearchParams) => Promise<Frame>} */
export const frame = (query) => request(`v1/map/room?${query}`);

/**
 * Fetches a frame of a replay. It has no timeout, because it may have to run the whole recording.
 * @type {(query: URLSearchParams, signal: AbortSignal) => Promise<Frame>}
 */
export const seek = (query, signal) => request(`v1/map/room?${query}&page=${PAGE}`, { signal });

/** @type {(name: string) => Promise<Level>} */
export const level = (name) => request(`v1/map/level?${new URLSearchParams({ name })}`);

/** @type {(id: string) => Promise<{ found: Match[] }>} */
export const find = (id) => request(`v1/map/find?${new URLSearchParams({ id })}`);

/** @type {() => Promise<Profile>} */
export const profile = () => request("v1/map/profile");

/** @type {(room: string, client: string, why: string) => Promise<void>} */
export const kick = (room, client, why) => request("v1/kick", { body: { room, client, why } });
