// Finds a player by its client id or its player id.

import * as api from "./api.js";
import { byId } from "./dom.js";
import { quoted, role } from "./format.js";
import { openPanel } from "./panels.js";
import { isBot, select, state, watch } from "./state.js";
import { say } from "./status.js";
import { revealSelection } from "./world.js";

/** @import { Match } from "./api.js" */

const MAX_ID = 2n ** 64n - 1n;

let searches = 0;

/**
 * Returns the best match. A client id wins over a player id, because every room has the low player ids, and the list
 * reaches those. After that, the watched room wins over the others.
 * @type {(id: string) => Promise<Match | undefined>}
 */
async function lookUp(id) {
  const { found } = state.server?.replay || BigInt(id) > MAX_ID ? { found: [] } : await api.find(id);
  // The server's list is limited, so it may lack the watched room.
  const { room = "", frame } = state;
  const here = (frame?.players ?? []).map(({ id, client, spectator }) => ({ room, player: id, client, spectator }));
  const all = [...here, ...found];
  return all.find((match) => match.client === id && !isBot(match)) ?? all.find(({ player }) => String(player) === id);
}

/** @param {string} typed */
async function find(typed) {
  const search = ++searches;
  const { epoch } = state;
  if (!/^\d+$/.test(typed)) return say("Type a player id or a client id. Both are whole numbers.");
  const id = String(BigInt(typed));
  say("Searching…");
  const match = await lookUp(id);
  if (search !== searches) return;
  if (epoch !== state.epoch) return say("");
  if (!match) {
    return say(
      state.server?.replay ? `No player has the id ${id} at this tick.` : `No player on this server has the id ${id}.`,
    );
  }
  const { room, player, client, spectator } = match;
  const isHere = room === state.room;
  if (!isHere) watch(room);
  select({ player: { id: player, client, spectator } });
  revealSelection();
  openPanel("inspector");
  if (client === id) say(`Client ${id} is ${role(match)} ${player} in the room ${quoted(room)}.`);
  else say(isHere ? "" : `The room ${quoted(room)} has a ${role(match)} ${id}. Other rooms may have one too.`);
}

byId("find-form").onsubmit = (event) => {
  event.preventDefault();
  const id = byId("find", HTMLInputElement).value.trim();
  find(id).catch((error) => say(`The search has failed: ${api.explain(error)}.`));
};
