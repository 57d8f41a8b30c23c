// Tells the user in words what state the server and the watched room are in, and how an action has ended.

import { byId, setText } from "./dom.js";
import { count, playerName, quoted, role } from "./format.js";
import { findPlayer, on, setViewer, state } from "./state.js";

const MESSAGE_MS = 8000;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let messageTimer;
/** @type {string | undefined} */
let frameFailure;

/**
 * Shows the result of an action for a few seconds.
 * @param {string} text
 */
export function say(text) {
  setText(byId("message"), text);
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => setText(byId("message"), ""), MESSAGE_MS);
}

/** @param {string | undefined} reason why the room's last frame could not be fetched */
export function setFrameFailure(reason) {
  frameFailure = reason;
  showStatus();
}

/** @returns {[status: string, warning?: string]} */
function diagnose() {
  const { server, outage, frame } = state;
  if (outage) return [outage.status, server ? `The map is out of date: ${outage.reason}.` : ""];
  if (!server) return ["connecting"];
  if (server.state === "stalled") return ["stalled", "An event loop of the server has stopped ticking."];
  if (server.state === "draining") return ["draining", "The server admits no new players, and will stop."];
  if (frameFailure) return ["out of date", `The room cannot be shown: ${frameFailure}.`];
  const differsAt = frame?.first_differing_tick ?? null;
  if (differsAt !== null) return ["differs", `The replay differs from the recording since tick ${count(differsAt)}.`];
  if (server.replay) return server.replay.damage ? ["damaged replay", ""] : ["replay"];
  return ["live"];
}

function showStatus() {
  const [status, warning] = diagnose();
  setText(byId("status"), status);
  byId("status").classList.toggle("bad", warning !== undefined);
  setText(byId("warning"), warning ?? "");
  document.body.classList.toggle("stale", Boolean(state.outage ?? frameFailure));
}

function showRoom() {
  const { server, outage, rooms, room = "", isOpen } = state;
  setText(byId("game"), server?.game ?? "");
  setText(byId("room"), room);
  byId("notice").hidden = isOpen || !server?.rooms || Boolean(outage);
  const closed = `The room ${quoted(room)} is not open. It will be shown when it opens.`;
  setText(byId("notice-text"), room ? closed : "No room is open. One appears when a player joins.");
  byId("next-step").hidden = rooms.length > 0 || server?.state !== "running";
  if (server?.swarm) setText(byId("command"), swarmCommand(server.swarm, room));
}

/**
 * @param {import("./api.js").Swarm} swarm
 * @param {string} room
 */
function swarmCommand({ program, has_secret, schema_file }, room) {
  const flags = ["--server", new URL(".", location.href).href.slice(0, -1), "--bots 50 --seconds 300"];
  // The name may come from a link, and shells differ in their quotes, so only a plain name goes into the command.
  if (/^\w[\w.-]*$/.test(room)) flags.push("--room", room);
  if (schema_file) flags.push("--schema", /^[\w./][\w./-]*$/.test(schema_file) ? schema_file : "FILE");
  if (has_secret) flags.push("--secret-file FILE");
  return `${program} swarm ${flags.join(" ")}`;
}

function showViewer() {
  const { viewer } = state;
  byId("viewer").hidden = !viewer;
  if (!viewer) return;
  const absent = `${playerName(viewer)} is not in the room, so everything is shown.`;
  setText(byId("viewer-text"), findPlayer(viewer) ? `Only what ${role(viewer)} ${viewer.id} is sent` : absent);
}

byId("show-all").onclick = () => setViewer(undefined);
on(["instance"], () => say(""));
on(["room"], () => setFrameFailure(undefined));
on(["server", "frame"], showStatus);
on(["server", "room"], showRoom);
on(["room", "frame", "viewer"], showViewer);
