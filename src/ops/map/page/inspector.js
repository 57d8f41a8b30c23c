// The inspector: the selected entity's owner and fields, and a player's connection.

import { byId, describe, setText } from "./dom.js";
import { showFields } from "./fields.js";
import { count, entityId, milliseconds, percent, playerName, rate, role } from "./format.js";
import { askToKick } from "./kick.js";
import { findPlayer, isBot, on, select, selectedKey, setViewer, state } from "./state.js";

/** @import { Inspected, Link, Player } from "./api.js" */
/** @typedef {Parameters<typeof describe>[1]} Rows */

/** @type {(player: Player | undefined, entity: Inspected | undefined) => Rows} */
function facts(player, entity) {
  /** @type {Rows} */
  const rows = [];
  const selected = state.selection?.player;
  if (selected) rows.push(["Client id", isBot(selected) ? "none (a bot)" : selected.client]);
  if (entity) {
    const { id, owner, parent } = entity;
    const owning = state.frame?.players.find((each) => each.id === owner);
    const selectOwner = owning && owning !== player ? () => select({ player: owning }) : undefined;
    rows.push(["Entity id", id], ["Owner", owner === null ? "none" : `Player ${owner}`, selectOwner]);
    if (parent !== null) rows.push(["Parent", entityId(parent), () => select({ entity: parent })]);
  }
  const team = (entity ?? player)?.team ?? null;
  if (team !== null) rows.push(["Team", String(team)]);
  return rows;
}

/** @type {(link: Link | null) => Rows} */
const connection = (link) =>
  link
    ? [
        ["Round trip", milliseconds(link.round_trip_us / 1000)],
        ["Jitter", milliseconds(link.jitter_us / 1000)],
        ["Loss", percent(link.loss)],
        ["Down", rate(link.down)],
        ["Up", rate(link.up)],
        ["Budget", rate(link.budget)],
        ["Resends", count(link.resends)],
      ]
    : [["State", "away"]];

/** @type {(player: Player | undefined, entity: Inspected | undefined) => string} */
function note(player, entity) {
  const { selection, viewer } = state;
  if (entity) return entity.seen || !viewer ? "" : `${playerName(viewer)} is not sent this entity.`;
  if (player?.spectator) return "A spectator has no avatar. The ring on the map marks its viewpoint.";
  const what = selection?.player ? role(selection.player) : "entity";
  const isGone = selection?.player ? state.frame && !player : state.requestedKey === selectedKey();
  if (!isGone) return "";
  return state.server?.replay ? `This ${what} is not in the room at this tick.` : `This ${what} has left the room.`;
}

function show() {
  const { selection, frame, viewer, server } = state;
  byId("unselected").hidden = Boolean(selection);
  byId("selected").hidden = !selection;
  if (!selection) return;

  const player = findPlayer(selection.player);
  const entity = frame?.inspected && frame.inspected.key === selectedKey() ? frame.inspected : undefined;
  const name = selection.player
    ? playerName(selection.player)
    : `${entity?.kind ?? "Entity"} ${entityId(selection.entity)}`;
  setText(byId("selected-name"), name);
  setText(byId("selected-note"), note(player, entity));

  const viewAs = byId("view-as", HTMLButtonElement);
  const isViewer = Boolean(player) && player === findPlayer(viewer);
  viewAs.hidden = !selection.player;
  if (selection.player) setText(viewAs, `View as ${role(selection.player)}`);
  viewAs.disabled = !player;
  viewAs.ariaPressed = String(isViewer);
  viewAs.onclick = () => setViewer(isViewer ? undefined : player);
  const kick = byId("kick", HTMLButtonElement);
  kick.hidden = !selection.player || Boolean(server?.replay);
  kick.disabled = !player || isBot(player);
  kick.onclick = () => player && askToKick(player);

  describe(byId("facts"), facts(player, entity));
  byId("fields-heading").hidden = !entity?.fields.length;
  showFields(byId("fields"), entity?.fields ?? []);
  const hasLink = player && !isBot(player) && !server?.replay;
  byId("link-heading").hidden = !hasLink;
  describe(byId("link"), hasLink ? connection(player.link) : []);
}

byId("deselect").onclick = () => select(undefined);
on(["room", "frame", "selection", "viewer"], show);
