// Kicks a player. It asks first, names the client id to the server, and reports the result.

import * as api from "./api.js";
import { byId, setText } from "./dom.js";
import { count, quoted, role } from "./format.js";
import { on, state } from "./state.js";
import { say } from "./status.js";

/** @import { PlayerRef } from "./state.js" */

/** The confirming button is disabled for this long, so that the second tap of a double tap cannot press it. */
const ARMING_MS = 600;
/** The server's `MAX_DETAIL_BYTES`. It would cut a longer reason. */
const MAX_REASON_BYTES = 256;

const dialog = byId("kick-dialog", HTMLDialogElement);
const confirm = byId("kick-confirm", HTMLButtonElement);
const why = byId("why", HTMLInputElement);
/** @type {ReturnType<typeof setTimeout> | undefined} */
let arming;

/** Says so if the reason is too long. The browser then does not submit the form. */
function checkReason() {
  const bytes = new TextEncoder().encode(why.value).length;
  const tooLong = `The reason has ${count(bytes)} bytes, and the limit is ${MAX_REASON_BYTES}. Shorten it.`;
  why.setCustomValidity(bytes > MAX_REASON_BYTES ? tooLong : "");
  setText(byId("why-problem"), why.validationMessage);
}

/** @param {PlayerRef} player */
export function askToKick(player) {
  const { id, client } = player;
  const { room } = state;
  if (room === undefined) return;
  setText(
    byId("kick-question"),
    `Kick ${role(player)} ${id}, whose client id is ${client}, from the room ${quoted(room)}?`,
  );
  why.value = "";
  checkReason();
  confirm.disabled = true;
  clearTimeout(arming);
  arming = setTimeout(() => {
    confirm.disabled = false;
  }, ARMING_MS);
  byId("kick-form").onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    kick(room, client, why.value);
  };
  dialog.showModal();
}

/** @type {(room: string, client: string, reason: string) => Promise<void>} */
async function kick(room, client, reason) {
  say(`Kicking client ${client}…`);
  try {
    await api.kick(room, client, reason);
    say(`Client ${client} was kicked.`);
  } catch (error) {
    if (api.isNotFound(error)) say(`Nobody was kicked: client ${client} is no longer in the room.`);
    else say(`The kick of client ${client} is not confirmed: ${api.explain(error)}.`);
  }
}

why.oninput = checkReason;
byId("kick-cancel").onclick = () => dialog.close();
on(["room"], () => {
  why.value = "";
  if (!dialog.open) return;
  dialog.close();
  say("Nobody was kicked: the room has closed, or the server has restarted.");
});
