// The positions of the room's players and entities. Frames arrive ten times a second, and positions are interpolated
// between them.

/** @import { Frame } from "./api.js" */

/**
 * An entity that is interpolated from its last drawn position to its position in the latest frame.
 * @typedef {{ fromX: number, fromZ: number, x: number, z: number, kind: number, bornAt: number }} Dot
 */

/** A move of more than this share of the world is a teleport, and is not interpolated. */
const JUMP = 0.1;

export class Scene {
  /** @type {Map<number, Dot>} by player id */
  players = new Map();
  /** @type {Map<number, Dot>} by key */
  entities = new Map();
  /** @type {number | undefined} */
  #tick;
  #arrivedAt = 0;
  #glideMs = 100;

  /** @type {(frame: Frame, now: number) => void} */
  update(frame, now) {
    const isSameTick = frame.tick === this.#tick;
    const jump = JUMP * (frame.bounds[2] - frame.bounds[0]);
    /** @type {(old: Dot | undefined, kind: number, x: number, z: number) => Dot} */
    const follow = (old, kind, x, z) => {
      if (old && isSameTick) return old;
      const isGlide = old && Math.hypot(x - old.x, z - old.z) < jump;
      const [fromX, fromZ] = isGlide ? this.position(old, now) : [x, z];
      return { fromX, fromZ, x, z, kind, bornAt: old?.bornAt ?? now };
    };
    const { players, entities } = this;
    this.players = new Map(frame.players.map(({ id, at }) => [id, follow(players.get(id), 0, at[0], at[2])]));
    this.entities = new Map(frame.entities.map(([key, ...rest]) => [key, follow(entities.get(key), ...rest)]));
    if (isSameTick) return;
    // Interpolate for a little longer than the usual frame interval, so that a late frame does not stop the motion.
    this.#glideMs += 0.2 * (1.3 * Math.min(now - this.#arrivedAt, 400) - this.#glideMs);
    this.#tick = frame.tick;
    this.#arrivedAt = now;
  }

  /** @type {(dot: Dot, now: number) => [x: number, z: number]} */
  position({ fromX, fromZ, x, z }, now) {
    const progress = Math.min(1, (now - this.#arrivedAt) / this.#glideMs);
    return [fromX + (x - fromX) * progress, fromZ + (z - fromZ) * progress];
  }
}
