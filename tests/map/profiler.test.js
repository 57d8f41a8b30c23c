import assert from "node:assert/strict";
import { button, open, openPanel, polls, press, sees, testOnBothScreens } from "./pages.js";
import { serve, swarm, until } from "./processes.js";

/** @import { Page } from "playwright-core" */

/**
 * Reads all tables of a view at one moment.
 * @param {Page} page
 * @param {"Bandwidth" | "Tick time"} view
 */
async function readTables(page, view) {
  await press(button(page, view));
  return page.locator("#profile table").evaluateAll((/** @type {HTMLTableElement[]} */ tables) =>
    tables.map(({ rows }) =>
      [...rows].map(({ cells, className }) => ({
        name: cells[0].firstChild?.textContent,
        value: cells[1].textContent,
        share: Number.parseFloat(cells[2].textContent),
        isField: className === "part",
      })),
    ),
  );
}

testOnBothScreens("the profiler ranks bytes and time, and asks only while it is open", async (t, screen) => {
  const server = await serve(t, ["--game", "mine"]);
  swarm(t, server, "lobby", 6);
  const page = await open(t, server, screen);
  let requests = 0;
  page.on("request", (request) => request.url().includes("/profile") && requests++);
  await sees(page, "#legend", "Players 6");
  await polls(page, "/server", 3);
  assert.equal(requests, 0);

  await openPanel(page, "Profiler");
  const tables = await until("a row in each table, and one for the players' positions", async () => {
    const read = [...(await readTables(page, "Bandwidth")), ...(await readTables(page, "Tick time"))];
    // The first samples may cover a time in which nobody has moved.
    const hasMoves =
      read[0]?.some(({ name }) => name === "Player") &&
      read[0].some(({ name, isField }) => name === "position" && isField);
    return hasMoves && read.length === 5 && read.every((rows) => rows.length > 1) ? read : undefined;
  });
  const [kinds, messages, overhead, phases, hooks] = tables;
  assert.ok(Math.abs(kinds[0].share + messages[0].share + overhead[0].share - 100) < 0.2);
  assert.equal(phases[0].share, 100);
  for (const [total, ...rows] of tables) {
    const shares = rows.filter(({ isField }) => !isField).map(({ share }) => share);
    assert.deepEqual(
      shares,
      shares.toSorted((a, b) => b - a),
    );
    assert.ok(Math.abs(shares.reduce((sum, share) => sum + share) - total.share) < 1);
  }
  assert.match(kinds[0].value, /^[\d.]+ k?B\/s$/);
  assert.match(hooks[0].value, /^[\d.]+ [µm]s$/);

  await openPanel(page, "Charts");
  await polls(page, "/server", 1);
  const before = requests;
  await polls(page, "/server", 3);
  assert.equal(requests, before);
});

testOnBothScreens("the profiler shows recent rates, and not the server's totals", async (t, screen) => {
  const page = await open(t, await serve(t), screen);
  let seconds = 1000;
  await page.route("**/v1/map/profile", (route) => {
    seconds += 4;
    const recent = seconds - 1000;
    const fields = [{ name: "<b>size</b>", bytes: 3000 * recent }];
    return route.fulfill({
      json: {
        seconds,
        ticks: 30 * seconds,
        bytes_sent: 5e6 + 4000 * recent,
        kinds: [{ name: "Crate", bytes: 3000 * recent, fields }],
        messages: [
          { name: "Old", bytes: 5e6 },
          { name: "Chat", bytes: 1000 * recent },
        ],
        overhead: [],
        phases: [{ name: "game", seconds: 7 + 0.06 * recent }],
        hooks: [{ name: "tick", seconds: 0.015 * recent, calls: 30 * seconds }],
      },
    });
  });
  await openPanel(page, "Profiler");
  await sees(page, "#profile-note", "4 kB/s");
  const tables = [...(await readTables(page, "Bandwidth")), ...(await readTables(page, "Tick time"))];
  const rows = tables.flatMap((table) => table.slice(1));
  assert.deepEqual(
    rows.map(({ name, value, share }) => [name, value, share]),
    [
      ["Crate", "3 kB/s", 75],
      ["<b>size</b>", "3 kB/s", 75],
      ["Chat", "1 kB/s", 25],
      ["game", "2 ms", 100],
      ["tick", "500 µs", 25],
    ],
  );
  await sees(page, "#profile", "30 calls/s");
});
