// The tabs, which choose the panel that is shown. A wide screen always shows the two lists too.

import { byId } from "./dom.js";
import { on, state } from "./state.js";

const LISTS = ["rooms", "entities"];
const LIVE_ONLY = ["charts", "profiler"];

/** This is the width at which layout.css changes the layout. */
const wide = matchMedia("(width > 820px)");
const tabs = [...byId("tabs").querySelectorAll("button")];
let chosen = wide.matches ? "charts" : "rooms";

/** @param {string} panel */
export function openPanel(panel) {
  chosen = panel;
  show();
}

/** Opens the inspector, unless it would replace the list that is under the user's finger. */
export function openInspectorBesideLists() {
  if (wide.matches) openPanel("inspector");
}

function show() {
  /** @param {string} panel */
  const isPinned = (panel) => wide.matches && LISTS.includes(panel);
  /** @param {string} panel */
  const hasTab = (panel) => !isPinned(panel) && !(state.server?.replay && LIVE_ONLY.includes(panel));
  const current = hasTab(chosen) ? chosen : "inspector";
  for (const tab of tabs) {
    tab.hidden = !hasTab(tab.value);
    tab.setAttribute("aria-current", String(tab.value === current));
    byId(tab.value).hidden = tab.value !== current && !isPinned(tab.value);
  }
}

for (const tab of tabs) tab.onclick = () => openPanel(tab.value);
wide.onchange = show;
on(["instance"], show);
show();
