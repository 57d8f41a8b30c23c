import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { find, inspected, open, spot, testOnBothScreens } from "./pages.js";
import { BINARY, IDLE, serve, swarm, temporaryFolder } from "./processes.js";

/** @import { AddressInfo } from "node:net" */
/** @import { Server } from "./processes.js" */

const CLIENT = "42";
const SECRET = "0123456789abcdef".repeat(2);

/**
 * Returns the address of a proxy for the server's joins, which gives a bot the client id that has a save.
 * @type {(t: import("node:test").TestContext, server: Server) => Promise<string>}
 */
async function joinAsSavedClient(t, { url }) {
  const proxy = createServer(async (request, response) => {
    const body =
      request.method === "POST" ? JSON.stringify({ ...Object(await json(request)), client_id: CLIENT }) : null;
    const answer = await fetch(url + request.url, {
      method: request.method,
      body,
      headers: { Authorization: `Bearer ${SECRET}` },
    });
    response.writeHead(answer.status, { Connection: "close" }).end(await answer.text());
  });
  t.after(() => proxy.close());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${/** @type {AddressInfo} */ (proxy.address()).port}`;
}

testOnBothScreens("each type of field is shown exactly, and markup as text", async (t, screen) => {
  const folder = temporaryFolder(t);
  const flags = ["--schema", "../support/showcase.xml", "--store", `sqlite:${join(folder, "saves.sqlite")}`];
  writeFileSync(join(folder, "secret"), SECRET);
  execFileSync(BINARY, ["saves", "import", CLIENT, "../support/showcase.json", ...flags], { stdio: "pipe" });
  const server = await serve(t, [...flags, "--secret-file", join(folder, "secret")]);
  swarm(t, { ...server, url: await joinAsSavedClient(t, server) }, "lobby", 1, IDLE);
  const page = await open(t, server, screen);
  await page.getByLabel("Secret").fill(SECRET);
  await page.keyboard.press("Enter");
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
