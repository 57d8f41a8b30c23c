import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { editFrames, enterSecret, find, inspected, open, seek, sees, spot, testOnBothScreens } from "./pages.js";
import {
  ARENA_RECORDING,
  asClient,
  BINARY,
  IDLE,
  replay,
  secretFlags,
  serve,
  swarm,
  temporaryFolder,
} from "./processes.js";

const CLIENT = "42";

testOnBothScreens("each type of field is shown exactly, and markup as text", async (t, screen) => {
  const folder = temporaryFolder(t);
  const flags = ["--schema", "../support/showcase.xml", "--store", `sqlite:${join(folder, "saves.sqlite")}`];
  execFileSync(BINARY, ["saves", "import", CLIENT, "../support/showcase.json", ...flags], { stdio: "pipe" });
  const server = await serve(t, [...flags, ...secretFlags(t)]);
  swarm(t, await asClient(t, server, CLIENT), "lobby", 1, IDLE);
  const page = await open(t, server, screen);
  await enterSecret(page);
  await spot(page);
  await find(page, CLIENT);

  for (const [name, value] of [
    ["motto", "<script>alert(1)</script>"],
    ["is_ready", "true"],
    ["gold", "18446744073709551615"],
    ["bag", "2 items"],
    ["0", "count: 3, gem: Ruby"],
    ["1", "count: 1, gem: Opal"],
    ["keys", "1 item"],
    ["7", "<b>cellar</b>"],
  ]) {
    assert.equal(await inspected(page, name).textContent(), value);
  }
  assert.equal(await page.locator("body :is(script, b)").count(), 0);
});

test("a double keeps all of its digits", async (t) => {
  const page = await open(t, await replay(t, ARENA_RECORDING));
  await editFrames(page, ({ inspected }) => {
    inspected?.fields.push({ name: "times", value: [{ at: 1798770913.25 }], sent: true, left_out: 0 });
  });
  await seek(page, 100);
  await sees(page, "#legend", "Players 3");
  await find(page, 1);
  assert.equal(await inspected(page, "0").textContent(), "at: 1798770913.25");
});
