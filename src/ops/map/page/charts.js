// Charts of the server's statistics for the last 30 seconds. The server keeps no history, so rates are computed here.

import { blank, element, key } from "./dom.js";
import { count, milliseconds, rate, roundUp } from "./format.js";

/** @import { Figures } from "./api.js" */

const SPAN_SECONDS = 30;

class Chart {
  /** @type {{ seconds: number, values: number[] }[]} */
  #samples = [];
  #canvas = element("canvas");
  #caption = element("p");

  /**
   * @param {HTMLElement} parent
   * @param {string} title
   * @param {(value: number) => string} format
   * @param {string[]} colours one for each line
   */
  constructor(parent, title, format, colours) {
    this.format = format;
    this.colours = colours;
    parent.append(element("section", element("h2", title), this.#caption, this.#canvas));
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  /**
   * @param {number} seconds
   * @param {[value: number, caption: string][]} lines
   */
  add(seconds, lines) {
    this.#samples = this.#samples.filter((old) => old.seconds < seconds && old.seconds > seconds - SPAN_SECONDS - 1);
    this.#samples.push({ seconds, values: lines.map(([value]) => value) });
    this.#caption.replaceChildren(...lines.map(([, text], line) => key("span", this.colours[line], text)));
    this.#draw();
  }

  #draw() {
    const now = this.#samples.at(-1)?.seconds;
    if (now === undefined) return;
    const { pen, width, height } = blank(this.#canvas);
    const top = roundUp(Math.max(...this.#samples.flatMap(({ values }) => values)));
    const ceiling = 14;
    pen.fillStyle = "#222c3c";
    for (const y of [ceiling, height - 1]) pen.fillRect(0, y, width, 1);
    pen.fillStyle = "#8b99ae";
    pen.font = "10px system-ui, sans-serif";
    pen.fillText(this.format(top), 0, 10);
    this.colours.forEach((colour, line) => {
      const xs = this.#samples.map(({ seconds }) => width * (1 - (now - seconds) / SPAN_SECONDS));
      pen.beginPath();
      this.#samples.forEach(({ values }, at) => {
        pen.lineTo(xs[at], height - 1 - (values[line] / top) * (height - 1 - ceiling));
      });
      Object.assign(pen, { strokeStyle: colour, fillStyle: `${colour}1c`, lineWidth: 1.5, lineJoin: "round" });
      pen.stroke();
      pen.lineTo(width, height);
      pen.lineTo(xs[0], height);
      pen.fill();
    });
  }
}

/**
 * Fills `parent` with empty charts, and returns a function that adds a sample to them.
 * @param {HTMLElement} parent
 */
export function charts(parent) {
  parent.replaceChildren();
  const tick = new Chart(parent, "Tick time", milliseconds, ["#5eead4", "#64748b"]);
  const traffic = new Chart(parent, "Bandwidth", rate, ["#4cc9f0", "#fbbf24"]);
  const pools = {
    sessions: new Chart(parent, "Session pool", count, ["#4cc9f0"]),
    monsters: new Chart(parent, "Monster pool", count, ["#ff6b81"]),
    effects: new Chart(parent, "Effect pool", count, ["#fde68a"]),
  };
  /** @type {Figures | undefined} */
  let last;
  return (/** @type {Figures} */ now) => {
    const before = last;
    last = now;
    if (!before || now.seconds <= before.seconds) return;
    const buckets = now.tick_buckets.map((total, at) => total - before.tick_buckets[at]);
    const ticks = buckets.reduce((sum, each) => sum + each);
    if (ticks > 0) {
      const mean = (1000 * (now.tick_seconds - before.tick_seconds)) / ticks;
      const slowest = buckets.findLastIndex((each) => each > 0);
      const isOver = slowest >= now.tick_bounds_us.length;
      const bound = now.tick_bounds_us[isOver ? slowest - 1 : slowest] / 1000;
      tick.add(now.seconds, [
        [mean, `mean ${milliseconds(mean)}`],
        [bound, `worst ${isOver ? ">" : "≤"} ${milliseconds(bound)}`],
      ]);
    }
    const down = (now.bytes_down - before.bytes_down) / (now.seconds - before.seconds);
    const up = (now.bytes_up - before.bytes_up) / (now.seconds - before.seconds);
    traffic.add(now.seconds, [
      [down, `out ${rate(down)}`],
      [up, `in ${rate(up)}`],
    ]);
    for (const pool of /** @type {const} */ (["sessions", "monsters", "effects"])) {
      const [active, capacity] = now[pool];
      pools[pool].add(now.seconds, [[active, `${count(active)} of ${count(capacity)}`]]);
    }
  };
}
