// What the page knows and what the user has chosen. Other modules read `state`, change it only through the functions
// here, and redraw in a listener.

/** @import { Frame, Overview, Player, Room } from "./api.js" */

/**
 * A player id is used again by a new room or server, so a player is known by its client id too.
 * @typedef {{ id: number, client: string, spectator?: boolean }} PlayerRef
 * @typedef {{ player: PlayerRef, entity?: undefined } | { entity: number, player?: undefined }} Selection
 *
 * `instance`: another process now answers. `room`: the watched room has changed or closed.
 * @typedef {"instance" | "server" | "room" | "frame" | "selection" | "viewer"} Change
 */

export const state = {
  /** @type {Overview | undefined} the last answer */
  server: undefined,
  /** @type {{ status: string, reason: string } | undefined} why the server's last answer is out of date */
  outage: undefined,
  /** @type {Room[]} */
  rooms: [],
  /** @type {string | undefined} the watched room, which need not be open */
  room: undefined,
  isOpen: false,
  /** @type {Frame | undefined} */
  frame: undefined,
  /** @type {number | undefined} the entity that the frame was asked to inspect */
  requestedKey: undefined,
  /** @type {Selection | undefined} */
  selection: undefined,
  /** @type {PlayerRef | undefined} the player whose view is shown */
  viewer: undefined,
  /** Rises with each `room` change, so that a late answer about the previous room can be recognised. */
  epoch: 0,
};

const changes = new EventTarget();
const byName = new Intl.Collator("en", { numeric: true });

/** @type {(kinds: Change[], listener: () => void) => void} */
export function on(kinds, listener) {
  for (const kind of kinds) changes.addEventListener(kind, listener);
}

/** @param {Change} kind */
const emit = (kind) => changes.dispatchEvent(new Event(kind));

/** @param {Overview} server */
export function setServer(server) {
  const isNew = server.instance !== state.server?.instance;
  const wasReplay = Boolean(state.server?.replay);
  state.server = server;
  state.outage = undefined;
  // A stalled server may be unable to list its rooms, which does not mean that they have closed.
  state.rooms = server.rooms?.sort((a, b) => byName.compare(a.name, b.name)) ?? (isNew ? [] : state.rooms);
  if (isNew) emit("instance");
  const room = (server.replay || wasReplay ? undefined : state.room) ?? fullestRoom();
  if (isNew || room !== state.room || (state.isOpen && !isListed(room))) watch(room);
  state.isOpen = isListed(room);
  emit("server");
}

const fullestRoom = () => state.rooms.toSorted((a, b) => (b.players ?? 0) - (a.players ?? 0))[0]?.name;

/** @param {string | undefined} room */
const isListed = (room) => state.rooms.some(({ name }) => name === room);

/** @param {string} reason */
export function setOutage(reason, status = "not answering") {
  state.outage = { status, reason };
  emit("server");
}

/**
 * Watches a room, and forgets all that belongs to the previous one.
 * @param {string | undefined} room
 */
export function watch(room) {
  state.room = room;
  state.isOpen = isListed(room);
  state.frame = undefined;
  state.selection = undefined;
  state.viewer = undefined;
  state.epoch += 1;
  emit("room");
}

/** @type {(frame: Frame, requestedKey: number | undefined) => void} */
export function setFrame(frame, requestedKey) {
  state.frame = frame;
  state.requestedKey = requestedKey;
  emit("frame");
}

/** @param {Selection | undefined} selection */
export function select(selection) {
  const avatarOf = state.frame?.players.find(({ entity }) => entity === selection?.entity);
  state.selection = selection && avatarOf ? { player: avatarOf } : selection;
  emit("selection");
}

/** @param {PlayerRef | undefined} viewer */
export function setViewer(viewer) {
  state.viewer = viewer;
  emit("viewer");
}

/** @type {(wanted: PlayerRef | undefined) => Player | undefined} */
export const findPlayer = (wanted) =>
  wanted && state.frame?.players.find(({ id, client }) => id === wanted.id && client === wanted.client);

/**
 * Returns whether the game itself controls a player, which then has no client and no connection.
 * @param {{ client: string }} player
 */
export const isBot = ({ client }) => client === "0";

/** Returns the key of the selected entity, or of the selected player's avatar. */
export const selectedKey = () => state.selection?.entity ?? findPlayer(state.selection?.player)?.entity ?? undefined;
