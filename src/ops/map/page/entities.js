// The list of the room's players and spectators, or of its entities of one kind. It reaches those that are hard to click on the map.

import { byId, element, reconcile, setText } from "./dom.js";
import { count, entityId, milliseconds, playerName } from "./format.js";
import { buttonList } from "./list.js";
import { hasPoorLink } from "./palette.js";
import { openInspectorBesideLists } from "./panels.js";
import { findPlayer, isBot, on, select, state } from "./state.js";
import { revealSelection } from "./world.js";

/** @import { Frame, Player } from "./api.js" */
/** @import { Row } from "./list.js" */
/** @import { Selection } from "./state.js" */

/** The list can have thousands of rows, so it is not refreshed with every frame. */
const REFRESH_MS = 400;

const kindChoice = byId("kind", HTMLSelectElement);
const fill = buttonList(byId("entity-list"));
/** @type {ReturnType<typeof setTimeout> | undefined} */
let refresh;

/** @param {Selection} selection */
function choose(selection) {
  select(selection);
  revealSelection();
  openInspectorBesideLists();
}

/** @param {Player} player */
function linkSummary(player) {
  if (player.link) return milliseconds(player.link.round_trip_us / 1000);
  if (isBot(player)) return "bot";
  return state.server?.replay ? "" : "away";
}

/** @type {(frame: Frame) => Row[]} */
function playerRows({ players }) {
  const selected = findPlayer(state.selection?.player);
  return players
    .toSorted((a, b) => a.id - b.id)
    .map((player) => ({
      key: `player ${player.id}`,
      name: playerName(player),
      detail: linkSummary(player),
      isCurrent: player === selected,
      style: player.seen === false ? "unsent" : hasPoorLink(player) ? "poor" : "",
      choose: () => choose({ player }),
    }));
}

/** @type {(frame: Frame, wanted: number) => Row[]} */
const entityRows = ({ entities, kinds }, wanted) =>
  entities
    .filter(([, kind]) => kind === wanted)
    .map(([entity, kind, x, z]) => ({
      key: entity,
      name: `${kinds[kind]} ${entityId(entity)}`,
      detail: `${Math.round(x)}, ${Math.round(z)}`,
      isCurrent: entity === state.selection?.entity,
      choose: () => choose({ entity }),
    }));

function show() {
  clearTimeout(refresh);
  refresh = undefined;
  const { frame } = state;
  const names = frame ? ["Players", ...frame.kinds.slice(1, -1), "Effects"] : ["Players"];
  const options = names.map((name, kind) => ({ key: `${kind} ${name}`, name }));
  const create = () => element("option");
  reconcile(kindChoice, options, create, (option, { name }) => setText(option, name));
  const kind = kindChoice.selectedIndex;
  const rows = !frame ? [] : kind > 0 ? entityRows(frame, kind) : playerRows(frame);
  setText(byId("entity-total"), count(rows.length));
  fill(rows);
}

kindChoice.onchange = show;
on(["room", "selection"], show);
on(["frame"], () => {
  refresh ??= setTimeout(show, REFRESH_MS);
});
