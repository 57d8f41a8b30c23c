import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  boxOf,
  button,
  find,
  locate,
  open,
  PLAYER,
  pauseClock,
  polls,
  press,
  seek,
  seeMovement,
  sees,
  spot,
  testOnBothScreens,
  WALL,
} from "./pages.js";
import { ARENA_RECORDING, MINE_RECORDING, replay, stop, suspend, temporaryFolder, until } from "./processes.js";

testOnBothScreens(
  "a replay has a wide slider, steps by ticks, and moves by seconds with the arrow keys",
  async (t, screen) => {
    const page = await open(t, await replay(t, ARENA_RECORDING), screen);
    const slider = page.getByLabel("Tick", { exact: true });
    // The page asks for a tick only if it shows another, so the steps begin at a tick that is known to be shown.
    await seek(page, 0);
    await until("an empty room", async () => (await page.locator("#legend").textContent()) === "");
    await seek(page, 100);
    await sees(page, "#legend", "Players 3");
    const box = await boxOf(slider);
    assert.ok(box.width > 300 && box.y + box.height <= screen.viewport.height);

    /** @type {(tick: number, act: () => Promise<void>) => Promise<void>} */
    const movesTo = async (tick, act) => {
      await Promise.all([page.waitForResponse(new RegExp(`tick=${tick}\\b`)), act()]);
      await sees(page, "#clock", new RegExp(`tick\\s${tick}$`));
    };
    await movesTo(101, () => press(button(page, "Next tick")));
    await movesTo(131, () => slider.press("ArrowRight"));
    await movesTo(130, () => slider.press(","));
    await movesTo(100, () => slider.press("ArrowLeft"));
    await movesTo(99, () => press(button(page, "Previous tick")));
    await movesTo(0, () => slider.press("Shift+ArrowLeft"));
    await until("an empty room", async () => !(await locate(page, PLAYER)));
    await find(page, 1);
    await sees(page, "#message", "No player has the id 1 at this tick.");
    await polls(page, "/server", 2);
    await sees(page, "#clock", /tick\s0$/);
    assert.deepEqual(await boxOf(slider), box);

    // At this speed the recording does not end before a slow machine has looked twice.
    await seek(page, 60);
    await page.getByLabel("Speed").selectOption("0.25");
    await press(button(page, "Play"));
    await seeMovement(page);
  },
);

testOnBothScreens("a slow seek shows a busy sign, and a newer seek replaces it", async (t, screen) => {
  const server = await replay(t, ARENA_RECORDING);
  const page = await open(t, server, screen);
  await seek(page, 100);
  await sees(page, "#legend", "Players 3");
  // A stopped process is as slow as the longest recording.
  await suspend(server.child);
  await seek(page, 50);
  await sees(page, "#busy", "Seeking");
  await Promise.all([page.waitForRequest(/tick=0\b/), seek(page, 0)]);
  assert.equal(await page.locator("#busy").isVisible(), true);
  server.child.kill("SIGCONT");
  await page.locator("#busy").waitFor({ state: "hidden" });
  assert.equal(await page.locator("#legend").textContent(), "");
});

testOnBothScreens("another file on the same port replaces the first, and damage is named", async (t, screen) => {
  const first = await replay(t, ARENA_RECORDING);
  const page = await open(t, first, screen);
  await seek(page, 100);
  await sees(page, "#clock", "0:03 / 0:08");
  await sees(page, "#status", /^replay$/);

  await stop(first.child);
  const second = await replay(t, MINE_RECORDING, [], first.address);
  await sees(page, "#clock", "/ 0:22");
  await sees(page, "#legend", "Ore");
  await spot(page, WALL);
  assert.equal(await page.getByLabel("Tick", { exact: true }).getAttribute("max"), "679");
  assert.equal(await page.locator("#damage").isVisible(), false);

  const bytes = readFileSync(MINE_RECORDING);
  bytes[Math.floor(bytes.length * 0.7)] ^= 0xff;
  const damaged = join(temporaryFolder(t), "damaged.rcrec");
  writeFileSync(damaged, bytes);
  await stop(second.child);
  await replay(t, damaged, [], first.address);
  await sees(page, "#status", "damaged replay");
  await sees(page, "#damage", /damaged/);
  assert.ok(Number(await page.getByLabel("Tick", { exact: true }).getAttribute("max")) < 679);
});

test("a paused replay asks for its walls again after a failure", async (t) => {
  const page = await open(t, await replay(t, MINE_RECORDING));
  await page.route("**/v1/map/level?*", (route) => route.abort());
  await page.reload();
  await Promise.all([page.waitForResponse(/tick=20\b/), seek(page, 20)]);
  await polls(page, "/server", 2);
  await page.unroute("**/v1/map/level?*");
  await spot(page, WALL);
  await sees(page, "#status", /^replay$/);
});

test("a paused replay draws a change even if the browser's next animation frame is seconds late", async (t) => {
  const page = await open(t, await replay(t, ARENA_RECORDING), undefined, { hasClock: true });
  await seek(page, 100);
  await spot(page);
  await pauseClock(page, "replay");
  const scale = () => page.locator("#scale").evaluate((bar) => bar.outerHTML);
  const before = await scale();
  await button(page, "Zoom in").dispatchEvent("click");
  await page.clock.fastForward(5000);
  assert.notEqual(await scale(), before);
});
