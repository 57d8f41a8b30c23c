// The profiler: where the server's bytes and time have gone in the last few seconds. The server sends totals, so the
// rates are the differences between two of its answers.

import * as api from "./api.js";
import { byId, element, reconcile, setText } from "./dom.js";
import { count, duration, percent, rate } from "./format.js";
import { on, state } from "./state.js";

/** @import { Bytes, Profile } from "./api.js" */

/**
 * @typedef {{ name: string, amount: number, note?: string, parts?: Row[] }} Row
 * @typedef {{ key: string, rows: Row[], whole: number, format: (amount: number) => string }} Table
 * @typedef {{ summary: string, tables: Table[] }} View
 */

const WINDOW_SECONDS = 10;

/** @type {Profile[]} */
let samples = [];
let view = bytesView;

/**
 * Pairs each entry with its earlier self, if it had one.
 * @template {{ name: string }} Entry
 * @param {Entry[]} now
 * @param {Entry[]} before
 * @returns {[Entry, Entry | undefined][]}
 */
function pairs(now, before) {
  const earlier = new Map(before.map((entry) => [entry.name, entry]));
  return now.map((entry) => [entry, earlier.get(entry.name)]);
}

/** @type {(now: (Bytes & { fields?: Bytes[] })[], before: typeof now) => Row[]} */
const byteRows = (now, before) =>
  pairs(now, before).map(([{ name, bytes, fields }, old]) => ({
    name,
    amount: bytes - (old?.bytes ?? 0),
    parts: byteRows(fields ?? [], old?.fields ?? []),
  }));

/** @type {(now: { name: string, seconds: number, calls?: number }[], before: typeof now, span: number) => Row[]} */
const timeRows = (now, before, span) =>
  pairs(now, before).map(([{ name, seconds, calls }, old]) => {
    const perSecond = ((calls ?? 0) - (old?.calls ?? 0)) / span;
    const note = calls === undefined ? "" : `${perSecond < 10 ? perSecond.toFixed(1) : count(perSecond)} calls/s`;
    return { name, amount: seconds - (old?.seconds ?? 0), note };
  });

/** @param {Row[]} rows */
const sum = (rows) => rows.reduce((total, { amount }) => total + amount, 0);

/** @param {Row[]} rows */
const ranked = (rows) => rows.filter(({ amount }) => amount > 0).sort((a, b) => b.amount - a.amount);

/** @type {(now: Profile, before: Profile, span: number) => View} */
function bytesView(now, before, span) {
  const whole = now.bytes_sent - before.bytes_sent;
  const format = (/** @type {number} */ bytes) => rate(bytes / span);
  const tables = [
    { key: "By entity kind and field", rows: byteRows(now.kinds, before.kinds), whole, format },
    { key: "By message", rows: byteRows(now.messages, before.messages), whole, format },
    { key: "Overhead", rows: byteRows(now.overhead, before.overhead), whole, format },
  ];
  return { summary: `${format(whole)} sent`, tables };
}

/** @type {typeof bytesView} */
function timeView(now, before, span) {
  const phases = timeRows(now.phases, before.phases, span);
  const whole = sum(phases);
  const format = (/** @type {number} */ seconds) => duration(seconds / Math.max(1, now.ticks - before.ticks));
  const tables = [
    { key: "By phase", rows: phases, whole, format },
    { key: "By hook, within the phases", rows: timeRows(now.hooks, before.hooks, span), whole, format },
  ];
  return { summary: `${format(whole)} per tick`, tables };
}

/** @type {(table: HTMLElement, contents: Table) => void} */
function showTable({ children: [caption, body] }, { key, rows, whole, format }) {
  setText(caption, key);
  const lines = ranked(rows).flatMap((row) => [
    { ...row, key: `/${row.name}`, style: "" },
    ...ranked(row.parts ?? []).map((part) => ({ ...part, key: `/${row.name}/${part.name}`, style: "part" })),
  ]);
  lines.unshift({ key: "total", name: "Total", amount: sum(rows), style: "total" });
  const create = () => element("tr", element("th", element("span"), element("small")), element("td"), element("td"));
  reconcile(body, lines, create, (line, { name, amount, note = "", style }) => {
    const [heading, value, share] = line.children;
    line.className = style;
    line.style.setProperty("--share", percent(amount / (whole || 1)));
    setText(heading.children[0], name);
    setText(heading.children[1], note);
    setText(value, format(amount));
    setText(share, percent(amount / (whole || 1)));
  });
}

/** @type {(note: string, shown?: Table[]) => void} */
function show(note, shown = []) {
  setText(byId("profile-note"), note);
  reconcile(byId("profile"), shown, () => element("table", element("caption"), element("tbody")), showTable);
}

function showSamples() {
  if (samples.length < 2) return show("Measuring…");
  const [before, now] = [samples[0], samples[samples.length - 1]];
  const span = now.seconds - before.seconds;
  const { summary, tables } = view(now, before, span);
  show(`Whole server, last ${Math.ceil(span)} s: ${summary}`, tables);
}

function reset() {
  samples = [];
  showSamples();
}

/** Fetches and shows a sample, but only while the panel is open. */
export async function refreshProfile() {
  if (byId("profiler").hidden || !state.server) return reset();
  try {
    const now = await api.profile();
    samples = samples.filter(({ seconds }) => seconds < now.seconds && seconds >= now.seconds - WINDOW_SECONDS);
    samples.push(now);
    showSamples();
  } catch (error) {
    show(`There is no profile: ${api.explain(error)}.`);
  }
}

const buttons = [...byId("profile-views").querySelectorAll("button")];
for (const chosen of buttons) {
  chosen.onclick = () => {
    view = chosen.value === "time" ? timeView : bytesView;
    for (const button of buttons) button.ariaPressed = String(button === chosen);
    showSamples();
  };
}
on(["instance"], reset);
