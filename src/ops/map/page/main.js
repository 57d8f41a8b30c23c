// Polls the server for the data that the page shows. It sends no requests while the tab is hidden.

import "./entities.js";
import "./find.js";
import "./inspector.js";
import "./rooms.js";
import * as api from "./api.js";
import { charts } from "./charts.js";
import { byId } from "./dom.js";
import { dueTick, settle, whileSeeking } from "./playback.js";
import { refreshProfile } from "./profiler.js";
import { findPlayer, on, selectedKey, setFrame, setOutage, setServer, state } from "./state.js";
import { setFrameFailure } from "./status.js";
import { setLevel } from "./world.js";

const FRAME_MS = 100;
const OVERVIEW_MS = 500;
const PROFILE_MS = 1000;

/** @type {ReturnType<typeof charts> | undefined} */
let addToCharts;
/** The query of the frame that is shown, once its walls are shown too. */
let shownQuery = "";
/** @type {string | null} the level whose walls are shown */
let shownLevel = null;
/** Whether the process is known to be the same. After an outage or a time in the background, it may be another. */
let isSameProcess = false;

async function refreshOverview() {
  /** @type {api.Overview} */
  let server;
  try {
    server = await api.overview(() => setOutage(api.explain(undefined)));
  } catch (error) {
    isSameProcess = false;
    return setOutage(api.explain(error));
  }
  setServer(server);
  isSameProcess = true;
  if (server.figures) addToCharts?.(server.figures);
}

/** @type {(name: string, entity: number | undefined) => URLSearchParams} */
function frameQuery(name, entity) {
  const query = new URLSearchParams({ name });
  const tick = state.server?.replay && dueTick();
  const wanted = { tick, viewer: findPlayer(state.viewer)?.id, entity };
  for (const [key, value] of Object.entries(wanted)) {
    if (value !== undefined) query.set(key, String(value));
  }
  return query;
}

async function refreshFrame() {
  const { room, isOpen, epoch } = state;
  if (room === undefined || !isOpen || !isSameProcess) return;
  const key = selectedKey();
  const query = frameQuery(room, key);
  const isReplay = query.has("tick");
  if (isReplay && String(query) === shownQuery) {
    setFrameFailure(undefined);
    return settle();
  }
  try {
    const frame = await (isReplay ? whileSeeking((signal) => api.seek(query, signal)) : api.frame(query));
    if (!frame || epoch !== state.epoch) return;
    shownQuery = "";
    setFrame(frame, key);
    if (frame.level !== shownLevel) {
      const level = frame.level === null ? undefined : await api.level(room);
      if (epoch !== state.epoch) return;
      shownLevel = frame.level;
      setLevel(level);
    }
    shownQuery = String(query);
    setFrameFailure(undefined);
  } catch (error) {
    // A room that has just closed leaves the list at the next overview.
    if (epoch === state.epoch && !api.isNotFound(error)) setFrameFailure(api.explain(error));
  }
}

/**
 * Polls with one request at a time, so that a slow link lowers the frame rate and does not build up a delay.
 * @type {(periodMs: number, refresh: () => Promise<void>) => Promise<never>}
 */
async function every(periodMs, refresh) {
  for (;;) {
    const period = new Promise((resolve) => setTimeout(resolve, periodMs));
    if (!document.hidden) await refresh().catch(reportError);
    await period;
  }
}

document.addEventListener("visibilitychange", () => {
  isSameProcess = false;
});
on(["instance"], () => {
  addToCharts = charts(byId("charts"));
});
on(["room"], () => {
  shownQuery = "";
  shownLevel = null;
});
every(OVERVIEW_MS, refreshOverview);
every(FRAME_MS, refreshFrame);
every(PROFILE_MS, refreshProfile);
