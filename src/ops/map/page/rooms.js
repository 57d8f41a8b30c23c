// The list of rooms, and the page's address, which names the watched room.

import { byId, setText } from "./dom.js";
import { count } from "./format.js";
import { buttonList } from "./list.js";
import { on, state, watch } from "./state.js";

const filter = byId("filter", HTMLInputElement);
const fill = buttonList(byId("room-list"));

function show() {
  const { rooms, room } = state;
  const wanted = filter.value.toLowerCase();
  const listed = rooms.filter(({ name }) => name.toLowerCase().includes(wanted));
  setText(byId("room-total"), wanted ? `${count(listed.length)} of ${count(rooms.length)}` : count(rooms.length));
  fill(
    listed.map(({ name, players }) => ({
      key: name,
      name,
      detail: players === undefined ? "" : count(players),
      isCurrent: name === room,
      choose: () => name !== state.room && watch(name),
    })),
  );
}

function readAddress() {
  const room = new URLSearchParams(location.hash.slice(1)).get("room") || undefined;
  if (room !== state.room && !state.server?.replay) watch(room);
}

function writeAddress() {
  const { room } = state;
  history.replaceState(null, "", room === undefined ? location.pathname : `#${new URLSearchParams({ room })}`);
}

filter.oninput = show;
addEventListener("hashchange", readAddress);
readAddress();
on(["room"], writeAddress);
on(["server", "room"], show);
