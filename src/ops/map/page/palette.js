// The map's colours, and the legend that explains them.

import { key } from "./dom.js";
import { count } from "./format.js";

/** @import { Frame, Level, Player } from "./api.js" */

export const PLAYER = "#4cc9f0";
export const POOR_LINK = "#fb923c";
export const EFFECT = "#fde68a";
export const SECTOR = "#2dd4bf";
export const WALL = "#62748f";
export const TEAMS = [PLAYER, "#f8fafc", "#34d399", "#818cf8"];
const KINDS = ["#ff6b81", "#b79cff", "#a3e635", "#f0abfc", "#facc15", "#94a3b8"];
const NO_COLOUR = "#0000";

/** @param {Player} player */
export const hasPoorLink = ({ link }) => link !== null && (link.loss > 0.1 || link.round_trip_us > 250_000);

/** @param {Player} player */
export const isDrawn = ({ seen, spectator }) => seen !== false && !spectator;

/** @param {number} kind */
export const kindColour = (kind) => KINDS[(kind - 1) % KINDS.length];

/** @type {(frame: Frame, level: Level | undefined) => HTMLElement[]} */
export function legend({ players, kinds, entities, sectors, left_out }, level) {
  const counts = kinds.map(() => 0);
  for (const [, kind] of entities) counts[kind] += 1;
  const drawn = players.filter(isDrawn);
  /** @type {[colour: string, name: string, total: number][]} */
  const rows = kinds.slice(1, -1).map((name, at) => [kindColour(at + 1), name, counts[at + 1]]);
  rows.unshift(
    [PLAYER, "Players", drawn.length],
    [POOR_LINK, "Poor links", drawn.filter(hasPoorLink).length],
    [NO_COLOUR, "Spectators", players.filter(({ spectator }) => spectator).length],
  );
  rows.push(
    [EFFECT, "Effects", counts[kinds.length - 1]],
    [`${SECTOR}66`, "Active sectors", sectors.filter(([, , isActive]) => isActive).length],
    [NO_COLOUR, "Entities not drawn", left_out],
    [NO_COLOUR, "Walls not drawn", level?.left_out ?? 0],
  );
  return rows
    .filter(([, , total]) => total > 0)
    .map(([colour, name, total]) => key("li", colour, `${name} ${count(total)}`));
}
