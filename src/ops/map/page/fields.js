// Shows an entity's fields. A list, a map or a struct gets one row for each of its items.

import { describe, element, reconcile } from "./dom.js";
import { count } from "./format.js";

/** @import { Field } from "./api.js" */

/**
 * Formats a value on one line.
 * @param {unknown} value
 * @returns {string}
 */
function inline(value) {
  if (value === null) return "none";
  if (value === "") return '""';
  if (typeof value !== "object") return String(value);
  /** @param {unknown} item */
  const nested = (item) => (item !== null && typeof item === "object" ? `(${inline(item)})` : inline(item));
  if (Array.isArray(value)) return value.map(nested).join(", ");
  return Object.entries(value)
    .map(([name, item]) => `${name}: ${nested(item)}`)
    .join(", ");
}

/**
 * Returns whether a value fits on the field's own row, as a number or a vector does.
 * @param {unknown} value
 */
const isShort = (value) =>
  Array.isArray(value)
    ? value.length > 0 && value.length <= 4 && value.every((item) => typeof item === "number")
    : value === null || typeof value !== "object";

/** @type {(parent: HTMLElement, fields: Field[]) => void} */
export function showFields(parent, fields) {
  const create = () => element("div", element("dl"), Object.assign(element("dl"), { className: "items" }));
  const keyed = fields.map((field) => ({ key: field.name, ...field }));
  reconcile(parent, keyed, create, (row, { name, value, sent, left_out }) => {
    const items = isShort(value) ? [] : Object.entries(/** @type {object} */ (value));
    const total = items.length + left_out;
    const summary = isShort(value) ? inline(value) : `${count(total)} ${total === 1 ? "item" : "items"}`;
    row.classList.toggle("unsent", !sent);
    describe(row.children[0], [[sent ? name : `${name} (not sent)`, summary]]);
    /** @type {[string, string][]} */
    const rows = items.map(([index, item]) => [index, inline(item)]);
    if (left_out > 0) rows.push(["…", `${count(left_out)} more`]);
    describe(row.children[1], rows);
  });
}
