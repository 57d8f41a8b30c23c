import assert from "node:assert/strict";
import { test } from "node:test";
import {
  boxOf,
  button,
  DESKTOP,
  editFrames,
  enterSecret,
  find,
  inspected,
  locate,
  middleOfMap,
  open,
  openPanel,
  PHONE,
  PLAYER,
  pauseClock,
  polls,
  press,
  SELECTION,
  seek,
  sees,
  seesAt,
  spot,
  testOnBothScreens,
} from "./pages.js";
import { ARENA_RECORDING, asClient, IDLE, playersOf, replay, secretFlags, serve, swarm, until } from "./processes.js";

/** @import { TestContext } from "node:test" */
/** @import { Screen } from "./pages.js" */

/**
 * Opens the map of a room with one player who stands still, and returns where that player is drawn.
 * @param {TestContext} t
 * @param {Screen} screen
 */
async function openStillRoom(t, screen) {
  const server = await serve(t, ["--room-linger-seconds", "600"]);
  swarm(t, server, "lobby", 1, IDLE);
  const [player] = await playersOf(server, "lobby", 1);
  const page = await open(t, server, screen);
  return { server, page, player, start: (await spot(page)).centre, middle: await middleOfMap(page) };
}

test("two fingers zoom, and one finger pans", async (t) => {
  const { page, start, middle } = await openStillRoom(t, PHONE);
  const touch = await page.context().newCDPSession(page);
  const corner = await boxOf(page.locator("#world"));
  /** @param {...[number, number][]} steps each finger's offset from the middle, at each step */
  const gesture = async (...steps) => {
    for (const [at, fingers] of steps.entries()) {
      const touchPoints = fingers.map(([x, y], id) => ({ id, x: corner.x + middle.x + x, y: corner.y + middle.y + y }));
      await touch.send("Input.dispatchTouchEvent", { type: at ? "touchMove" : "touchStart", touchPoints });
    }
    await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  };
  /** @type {(gap: number) => [number, number][]} */
  const apart = (gap) => [-gap, gap].map((x) => [x, 0]);
  await gesture([[0, 0]], [[20, 15]], [[40, 30]]);
  await seesAt(page, PLAYER, { x: start.x + 40, y: start.y + 30 });
  await gesture(apart(120), apart(90), apart(60));
  await seesAt(page, PLAYER, { x: (middle.x + start.x + 40) / 2, y: (middle.y + start.y + 30) / 2 });
  assert.equal(await page.locator("#selected").isVisible(), false);
  await press(button(page, "Fit"));
  await seesAt(page, PLAYER, start);
});

test("the keyboard pans, zooms and selects, on the map and in the list", async (t) => {
  const { server, page, player, start, middle } = await openStillRoom(t, DESKTOP);
  /** @param {string[]} keys */
  const type = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.locator("#world").focus();
  await type("ArrowLeft", "ArrowUp", "-");
  const zoomedOut = (/** @type {"x" | "y"} */ axis) => middle[axis] + (start[axis] + 40 - middle[axis]) / 1.5;
  await seesAt(page, PLAYER, { x: zoomedOut("x"), y: zoomedOut("y") });
  await type("+", "ArrowRight");
  await seesAt(page, PLAYER, { x: start.x, y: start.y + 40 });
  await type("0", "Enter");
  await seesAt(page, SELECTION, start);
  await sees(page, "#selected-name", `Player ${player.id}`);
  await type("Escape");
  await page.locator("#unselected").waitFor();

  swarm(t, server, "lobby", 2, IDLE);
  const ids = (await playersOf(server, "lobby", 3)).map(({ id }) => id).sort();
  await sees(page, "#entity-total", "3");
  await type("Shift+Tab", "End", "ArrowUp", "Enter");
  await sees(page, "#selected-name", `Player ${ids[1]}`);

  // The focus stays in the list when its row goes.
  await fetch(`${server.url}/v1/kick`, { method: "POST", body: JSON.stringify({ room: "lobby", player: ids[1] }) });
  await sees(page, "#entity-total", "2");
  await type("Home", "Enter");
  await sees(page, "#selected-name", `Player ${ids[0]}`);
  await type("Tab", "Escape");
  await page.locator("#unselected").waitFor();
});

testOnBothScreens("a search goes to the player, wherever it is, or says that there is none", async (t, screen) => {
  const { server, page, player, middle } = await openStillRoom(t, screen);
  await find(page, 999);
  await sees(page, "#message", "No player on this server has the id 999.");
  await find(page, "9".repeat(30));
  await sees(page, "#message", `No player on this server has the id ${"9".repeat(30)}.`);
  await find(page, "bob");
  await sees(page, "#message", "whole numbers");

  for (let pans = 0; pans < 25; pans++) await page.locator("#world").press("ArrowLeft");
  await until("the player to be out of view", async () => !(await locate(page, PLAYER)));
  await find(page, player.id);
  await seesAt(page, PLAYER, middle);

  swarm(t, server, "far", 2, IDLE);
  const { id, client } = (await playersOf(server, "far", 2))[1];
  await find(page, client);
  await sees(page, "#message", `Client ${client} is player ${id} in the room “far”.`);
  await sees(page, "#legend", "Players 2");
  await spot(page, SELECTION);
  assert.equal(await inspected(page, "Client id").textContent(), client);
  await openPanel(page, "Players");
  await sees(page, '#entity-list [aria-current="true"]', `Player ${id}`);
});

test("a client id wins over the same player id, and a late answer does not undo a newer search", async (t) => {
  const server = await serve(t, secretFlags(t));
  swarm(t, await asClient(t, server, "77"), "lobby", 1, IDLE);
  swarm(t, await asClient(t, server, "1"), "far", 1, IDLE);
  const page = await open(t, server, DESKTOP, { room: "lobby" });
  await enterSecret(page);
  await sees(page, "#room-list", "far1");
  await sees(page, "#entity-list", "Player 1");
  await find(page, 1);
  await sees(page, "#room", "far");

  /** @type {import("playwright-core").Route[]} */
  const routes = [];
  await page.route("**/find?id=77", (route) => routes.push(route));
  await find(page, 77);
  const held = await until("the search", async () => routes[0]);
  await find(page, 999);
  await sees(page, "#message", "has the id 999");
  await Promise.all([page.waitForResponse(/find/), held.continue()]);
  await polls(page, "/room", 2);
  assert.equal(await page.locator("#room").textContent(), "far");
});

test("a game's own bot has no client id to find or kick", async (t) => {
  const { page, player } = await openStillRoom(t, DESKTOP);
  await editFrames(page, ({ players }) =>
    players.push({ ...players[0], id: 7, client: "0", link: null, entity: null }),
  );
  await press(button(page, "Player 7 bot"));
  assert.equal(await button(page, "Kick…").isDisabled(), true);
  await find(page, player.id);
  await sees(page, "#selected-name", `Player ${player.id}`);
  await find(page, 0);
  await sees(page, "#message", "No player on this server has the id 0.");
});

testOnBothScreens("a spectator is listed, found, viewed as and kicked, and is not drawn", async (t, screen) => {
  const { server, page, player } = await openStillRoom(t, screen);
  // No game in the binary has spectators, so the test makes one of the player.
  await editFrames(page, ({ players }) => {
    for (const each of players) Object.assign(each, { spectator: true, entity: null });
  });
  await sees(page, "#legend", /^Spectators 1/);
  await until("no player to be drawn", async () => !(await locate(page, PLAYER)));
  await openPanel(page, "Players");
  await press(button(page, new RegExp(`^Spectator ${player.id}`)));
  await openPanel(page, "Inspector");
  await sees(page, "#selected-name", `Spectator ${player.id}`);
  await sees(page, "#selected-note", "no avatar");
  await inspected(page, "Round trip").waitFor();
  await press(button(page, "Clear the selection"));

  await find(page, player.client);
  await sees(page, "#message", `Client ${player.client} is spectator ${player.id} in the room “lobby”.`);
  await spot(page, SELECTION);
  await Promise.all([page.waitForRequest(/viewer=1/), press(button(page, "View as spectator"))]);
  await sees(page, "#viewer", `Only what spectator ${player.id} is sent`);

  await press(button(page, "Kick…"));
  await sees(page, "dialog", `Kick spectator ${player.id}, whose client id is ${player.client}`);
  await press(button(page, "Kick"));
  await playersOf(server, "lobby", 0);
  await sees(page, "#selected-note", "This spectator has left the room.");
});

test("further taps reach entities that lie under a player, but a double tap does not", async (t) => {
  const page = await open(t, await replay(t, ARENA_RECORDING), PHONE, { hasClock: true });
  await editFrames(page, (frame) => {
    frame.kinds = ["Player", "Crate", "effect"];
    frame.players = [{ id: 9, client: "9", at: [0, 0, 0], team: null, link: null, entity: null }];
    frame.entities = [50, 51].map((key) => [key, 1, 0, 0]);
  });
  await seek(page, 100);
  await sees(page, "#legend", "Crate 2");
  const middle = await middleOfMap(page);
  await seesAt(page, PLAYER, middle);
  await pauseClock(page, "replay");
  const names = [];
  for (const pause of [0, 200, 600, 600, 600]) {
    await page.clock.runFor(pause);
    await press(page.locator("#world"), middle);
    names.push(await page.locator("#selected-name").textContent());
  }
  assert.deepEqual(names, ["Player 9", "Player 9", "Entity 50v0", "Entity 51v0", "Player 9"]);
});
