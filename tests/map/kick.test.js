import assert from "node:assert/strict";
import { test } from "node:test";
import {
  boxOf,
  button,
  find,
  inspected,
  open,
  openPanel,
  PHONE,
  pauseClock,
  press,
  sees,
  setHidden,
  spot,
  testOnBothScreens,
} from "./pages.js";
import { IDLE, playersOf, serve, stop, swarm, until } from "./processes.js";

/** @import { Page } from "playwright-core" */
/** @import { Server } from "./processes.js" */

/** @param {Server} server */
const kicks = async ({ url }) =>
  Number((await (await fetch(`${url}/metrics`)).text()).match(/reason="kicked"} (\d+)/)?.[1] ?? 0);

/** @param {Page} page */
const layout = (page) => Promise.all(["#world", "#tabs", "#find"].map((part) => boxOf(page.locator(part))));

/** @type {(t: import("node:test").TestContext, address?: string) => Promise<[Server, { id: number, client: string }]>} */
async function serveOnePlayer(t, address) {
  const server = await serve(t, [], address);
  swarm(t, server, "lobby", 1, IDLE);
  return [server, (await playersOf(server, "lobby", 1))[0]];
}

testOnBothScreens("a double tap moves nothing, and a kick asks first and reports its result", async (t, screen) => {
  const [server, { id, client }] = await serveOnePlayer(t);
  const page = await open(t, server, screen);
  const { centre } = await spot(page);
  const before = await layout(page);
  await press(page.locator("#world"), centre);
  await inspected(page, "Round trip").waitFor();
  assert.deepEqual(await layout(page), before);
  await press(page.locator("#world"), centre);
  await sees(page, "#selected-name", `Player ${id}`);
  assert.equal(await page.getByRole("dialog").count(), 0);

  await press(button(page, "Kick…"));
  await sees(page, "dialog", `Kick player ${id}, whose client id is ${client}`);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  assert.equal(await kicks(server), 0);

  await press(button(page, "Kick…"));
  await page.getByLabel("Reason for the kick").fill("cheating");
  const request = page.waitForRequest(/v1\/kick/);
  await press(button(page, "Kick"));
  assert.deepEqual((await request).postDataJSON(), { room: "lobby", client, why: "cheating" });
  await sees(page, "#message", `Client ${client} was kicked.`);
  await until("the kick", async () => (await kicks(server)) === 1);
  assert.deepEqual(await layout(page), before);
});

test("a tap in the list leaves the list in place, and the second tap of a double tap cannot confirm a kick", async (t) => {
  const [server, { id }] = await serveOnePlayer(t);
  const page = await open(t, server, PHONE, { hasClock: true });
  await openPanel(page, "Players");
  await press(button(page, new RegExp(`^Player ${id}`)));
  await sees(page, '#entity-list [aria-current="true"]', `Player ${id}`);
  await openPanel(page, "Inspector");
  await pauseClock(page);
  await button(page, "Kick…").dispatchEvent("click");
  await page.clock.runFor(400);
  assert.equal(await button(page, "Kick").isDisabled(), true);
  await page.clock.runFor(400);
  assert.equal(await button(page, "Kick").isDisabled(), false);
});

testOnBothScreens("a restart clears the selection and the reason, and no other client is kicked", async (t, screen) => {
  const [first, old] = await serveOnePlayer(t);
  const page = await open(t, first, screen);
  await spot(page);
  await find(page, old.id);
  await press(button(page, "View as player"));
  await press(button(page, "Kick…"));
  await page.getByLabel("Reason for the kick").fill("old reason");

  await setHidden(page, true);
  await stop(first.child);
  const [second, other] = await serveOnePlayer(t, first.address);
  assert.equal(other.id, old.id);
  assert.notEqual(other.client, old.client);
  // The user is faster than the page's first request.
  await press(button(page, "Kick"));
  await sees(page, "#message", `Nobody was kicked: client ${old.client}`);
  await press(button(page, "Kick…"));
  assert.equal(await page.getByLabel("Reason for the kick").inputValue(), "");

  await setHidden(page, false);
  await sees(page, "#message", "the server has restarted");
  await page.locator("#unselected").waitFor();
  assert.equal(await page.getByRole("dialog").count(), 0);
  assert.equal(await button(page, "Show all").count(), 0);
  assert.equal(await kicks(second), 0);
});

testOnBothScreens(
  "a reason that the server would cut is refused, and one that just fits is sent",
  async (t, screen) => {
    const [server, { id, client }] = await serveOnePlayer(t);
    const page = await open(t, server, screen);
    /** @type {string[]} */
    const sent = [];
    page.on("request", (request) => request.method() === "POST" && sent.push(request.postDataJSON().why));
    await find(page, id);
    await press(button(page, "Kick…"));
    const reason = page.getByLabel("Reason for the kick");
    for (const [text, bytes] of /** @type {const} */ ([
      ["я".repeat(129), 258],
      ["あ".repeat(86), 258],
      ["a".repeat(300), 300],
    ])) {
      await reason.fill(text);
      assert.equal(await reason.inputValue(), text);
      await press(button(page, "Kick"));
      assert.equal(await page.getByRole("dialog").count(), 1);
      await sees(page, "dialog", `The reason has ${bytes} bytes, and the limit is 256.`);
    }
    await press(button(page, "Cancel"));
    await press(button(page, "Kick…"));
    assert.doesNotMatch(await page.getByRole("dialog").innerText(), /limit/);

    await reason.fill("я".repeat(128));
    await press(button(page, "Kick"));
    await sees(page, "#message", `Client ${client} was kicked.`);
    assert.deepEqual(sent, ["я".repeat(128)]);
  },
);
