// Finds a player by its player id or client id, in the watched room first and then in all rooms.

import * as api from "./api.js";
import { byId } from "./dom.js";
import { openPanel } from "./panels.js";
import { select, state, watch } from "./state.js";
import { say } from "./status.js";
import { revealSelection } from "./world.js";

/** @import { PlayerRef } from "./state.js" */

/** @type {(player: PlayerRef, message: string) => void} */
function goTo(player, message) {
  select({ player });
  revealSelection();
  openPanel("inspector");
  say(message);
}

/** @param {string} id */
async function find(id) {
  if (!/^\d+$/.test(id)) return say("Type a player id or a client id. Both are whole numbers.");
  const players = state.frame?.players ?? [];
  const here = players.find(({ client }) => client === id) ?? players.find((player) => String(player.id) === id);
  if (here) return goTo(here, "");
  if (state.server?.replay) return say(`No player has the id ${id} at this tick.`);

  say("Searching…");
  const { found } = await api.find(id);
  if (found.length === 0) return say(`No player on this server has the id ${id}.`);
  const { room, player, client } = found.find(({ room }) => room === state.room) ?? found[0];
  if (room !== state.room) watch(room);
  const others = found.length > 1 ? " Players in other rooms have this id too." : "";
  goTo({ id: player, client }, `Player ${player} is in the room “${room}”.${others}`);
}

byId("find-form").onsubmit = (event) => {
  event.preventDefault();
  const id = byId("find", HTMLInputElement).value.trim();
  find(id).catch((error) => say(`The search has failed: ${api.explain(error)}.`));
};
