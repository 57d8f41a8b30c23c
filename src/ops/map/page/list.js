// A list of buttons that is one stop for the Tab key. The arrow keys, Home and End move within it.

import { element, reconcile, setText } from "./dom.js";

/**
 * @typedef {object} Row
 * @property {string | number} key
 * @property {string} name
 * @property {string} detail
 * @property {boolean} isCurrent
 * @property {string} [style] a CSS class
 * @property {() => void} choose
 */

/**
 * Returns a function that fills `list`.
 * @param {HTMLElement} list
 */
export function buttonList(list) {
  /** @type {HTMLElement | undefined} */
  let current;
  const revealCurrent = () => current?.scrollIntoView({ block: "nearest" });
  new ResizeObserver(revealCurrent).observe(list);

  list.onkeydown = (event) => {
    const focused = document.activeElement;
    const next = {
      ArrowDown: focused?.nextElementSibling,
      ArrowUp: focused?.previousElementSibling,
      Home: list.firstElementChild,
      End: list.lastElementChild,
    }[event.key];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  };
  const create = () => Object.assign(element("button", element("bdi"), element("span")), { tabIndex: -1 });
  /** @type {Element | null | undefined} */
  let tabStop;
  /** @param {Element | null | undefined} button */
  const moveTabStop = (button) => {
    if (button === tabStop) return;
    tabStop?.setAttribute("tabindex", "-1");
    button?.setAttribute("tabindex", "0");
    tabStop = button;
  };
  list.addEventListener("focusin", () => moveTabStop(list.querySelector(":focus")));

  return (/** @type {Row[]} */ rows) => {
    const previous = current;
    const wasInView = current && isInside(current, list);
    const focusedAt = [...list.children].indexOf(document.activeElement ?? list);
    current = undefined;
    reconcile(list, rows, create, (button, { name, detail, isCurrent, style = "", choose }) => {
      button.onclick = choose;
      if (button.title !== name) button.title = name;
      if (button.className !== style) button.className = style;
      if (button.ariaCurrent !== String(isCurrent)) button.ariaCurrent = String(isCurrent);
      setText(button.children[0], name);
      setText(button.children[1], detail);
      if (isCurrent) current = button;
    });
    // If the row with the focus has gone, the row that has taken its place gets the focus.
    const heir = list.children[Math.min(focusedAt, rows.length - 1)];
    if (heir instanceof HTMLElement && !list.contains(document.activeElement)) heir.focus({ preventScroll: true });
    moveTabStop(list.querySelector(":focus") ?? current ?? list.firstElementChild);
    if (current !== previous || wasInView) revealCurrent();
  };
}

/** @type {(row: Element, list: Element) => boolean} */
function isInside(row, list) {
  const [inner, outer] = [row.getBoundingClientRect(), list.getBoundingClientRect()];
  return Math.ceil(inner.top) >= Math.floor(outer.top) && Math.floor(inner.bottom) <= Math.ceil(outer.bottom);
}
