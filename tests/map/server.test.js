import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { test } from "node:test";
import { enterSecret, open, openPanel, pauseClock, seeMovement, sees, testOnBothScreens } from "./pages.js";
import { asClient, ask, BINARY, IDLE, SECRET, secretFlags, serve, stop, suspend, swarm, until } from "./processes.js";

testOnBothScreens("a server that hangs or drains is shown as such within 3 s", async (t, screen) => {
  const server = await serve(t, ["--timeout-seconds", "600", "--drain-seconds", "600"]);
  swarm(t, server, "lobby", 1, IDLE);
  const page = await open(t, server, screen, { hasClock: true });
  await sees(page, "#legend", "Players 1");
  await pauseClock(page);

  await suspend(server.child);
  await page.clock.runFor(3000);
  assert.equal(await page.locator("#status").textContent(), "not answering");
  await sees(page, "#warning", "out of date");
  server.child.kill("SIGCONT");
  await page.clock.resume();
  await sees(page, "#status", "live");

  await pauseClock(page);
  server.child.kill("SIGTERM");
  await until("the drain", async () => (await ask(server, "server")).state === "draining");
  await page.clock.runFor(1000);
  await sees(page, "#status", "draining");
});

test("a stalled loop is named, and its rooms are not reported as closed", async (t) => {
  const server = await serve(t);
  swarm(t, server, "lobby", 1, IDLE);
  const page = await open(t, server);
  await sees(page, "#legend", "Players 1");
  // No game in the binary can hang its loop, so the test rewrites the answer.
  const { rooms, figures, ...rest } = await ask(server, "server");
  await page.route("**/v1/map/server", (route) => route.fulfill({ json: { ...rest, state: "stalled" } }));
  await sees(page, "#status", "stalled");
  await sees(page, "#room-list", "lobby");
  assert.equal(await page.locator("#notice").isVisible(), false);
});

/**
 * @param {import("node:test").TestContext} t
 * @param {import("playwright-core").Page} page
 */
async function runCommand(t, page) {
  const bots = spawn(BINARY, (await page.locator("#command").innerText()).split(" ").slice(1), { stdio: "ignore" });
  t.after(() => bots.kill("SIGKILL"));
}

testOnBothScreens("an empty server shows a command that starts bots", async (t, screen) => {
  const server = await serve(t);
  const page = await open(t, server, screen);
  await sees(page, "#command", `roomcast swarm --server ${server.url}`);
  await runCommand(t, page);
  await sees(page, "#legend", "Players 50");
  await page.locator("#notice").waitFor({ state: "hidden" });
  await seeMovement(page);
  await openPanel(page, "Charts");
  await sees(page, "#charts", "50 of 1,024");
  await sees(page, "#charts", /mean [\d.]+ ms/);
});

test("the command that starts bots also works for a game with no code", async (t) => {
  const page = await open(t, await serve(t, ["--schema", "../../schemas/sandbox.xml"]));
  await sees(page, "#command", "--schema ../../schemas/sandbox.xml");
  await runCommand(t, page);
  await sees(page, "#legend", /Players [1-9]/);
});

test("the page asks for the secret, again if it is wrong, and then sends it", async (t) => {
  const page = await open(t, await serve(t, secretFlags(t)));
  for (const [hint, offered] of [
    ["Paste the contents", "wrong"],
    ["That secret is wrong", SECRET],
  ]) {
    await page.getByText(hint).waitFor();
    assert.equal(await page.locator("#status").textContent(), "needs the secret");
    assert.equal(await page.locator("#warning").textContent(), "");
    await enterSecret(page, offered);
  }
  await sees(page, "#command", "--secret-file FILE");
});

test("after a restart with a new secret, the status says so and the old picture is dimmed", async (t) => {
  const first = await serve(t, secretFlags(t));
  swarm(t, await asClient(t, first, "42"), "lobby", 1, IDLE);
  const page = await open(t, first, undefined, { hasClock: true });
  await enterSecret(page);
  await sees(page, "#legend", "Players 1");
  const opacity = () => page.locator("#world").evaluate((canvas) => getComputedStyle(canvas).opacity);

  // The restart falls between two requests, so none of them fails.
  await pauseClock(page);
  await stop(first.child);
  const secret = "new".repeat(11);
  await serve(t, secretFlags(t, secret), first.address);
  await page.clock.resume();
  await page.getByRole("dialog").waitFor();
  assert.equal(await page.locator("#status").textContent(), "needs the secret");
  await sees(page, "#warning", "out of date");
  await until("a dimmed picture", async () => Number(await opacity()) < 0.5);

  await enterSecret(page, secret);
  await sees(page, "#status", "live");
  await sees(page, "#notice", "is not open");
  await until("a bright picture", async () => (await opacity()) === "1");
});

test("the command sends its bots to the watched room, unless a shell would misread the name", async (t) => {
  const server = await serve(t);
  const page = await open(t, server, undefined, { room: "match-7" });
  await sees(page, "#command", / --room match-7$/);
  await page.goto(`${server.url}/#${new URLSearchParams({ room: "a; b" })}`);
  await sees(page, "#notice-text", "a; b");
  assert.doesNotMatch(await page.locator("#command").innerText(), /--room|;/);
});
