import assert from "node:assert/strict";
import { test } from "node:test";
import { button, locate, open, openPanel, PLAYER, press, sees, testOnBothScreens } from "./pages.js";
import { IDLE, playersOf, serve, swarm, until } from "./processes.js";

test("a room's name is text", async (t) => {
  const server = await serve(t, ["--threads", "2"]);
  swarm(t, server, "<script>", 1);
  swarm(t, server, "lobby", 2);
  const page = await open(t, server, undefined, { room: "<script>x" });
  await sees(page, "#notice", "“<script>x” is not open");
  await press(button(page, "<script> 1"));
  await sees(page, "#legend", "Players 1");
  await sees(page, "#room", "<script>");
  assert.equal(await page.locator("script").count(), 1);

  // This character would reverse the rest of the sentence.
  await page.goto(`${server.url}/#${new URLSearchParams({ room: `a "b" #&é\u202e` })}`);
  await sees(page, "#notice", `The room “a "b" #&é\ufffd” is not open`);
});

testOnBothScreens("a room that is not open is named, and is shown when it opens", async (t, screen) => {
  const server = await serve(t, ["--room-linger-seconds", "0"]);
  swarm(t, server, "other", 2, IDLE);
  await playersOf(server, "other", 2);
  const page = await open(t, server, screen, { room: "match" });
  const seesClosed = async () => {
    await sees(page, "#notice", "The room “match” is not open");
    await until("an empty picture", async () => !(await locate(page, PLAYER)));
    assert.equal(new URL(page.url()).hash, "#room=match");
  };
  await seesClosed();

  swarm(t, server, "match", 1, IDLE);
  await sees(page, "#legend", "Players 1");
  const [{ client }] = await playersOf(server, "match", 1);
  await fetch(`${server.url}/v1/kick`, { method: "POST", body: JSON.stringify({ room: "match", client }) });
  await seesClosed();

  swarm(t, server, "match", 3, IDLE);
  await sees(page, "#legend", "Players 3");
  await page.goto(`${server.url}/#room=other`);
  await sees(page, "#legend", "Players 2");
});

testOnBothScreens("all of 225 rooms can be reached, and the watched one is in view", async (t, screen) => {
  const server = await serve(t, ["--tick-rate", "10"]);
  swarm(t, server, "room-225", 1, IDLE);
  const page = await open(t, server, screen, { room: "room-225" });
  await openPanel(page, "Rooms");
  await sees(page, "#room-total", /^1$/);
  swarm(t, server, "room", 224, ["--rooms", "224", ...IDLE]);
  await sees(page, "#room-total", /^225$/);
  assert.equal(await page.locator("#room-list button").count(), 225);
  await until("the watched room to be in view", () =>
    page.locator('#room-list [aria-current="true"]').evaluate((row) => {
      const { x, y, height } = row.getBoundingClientRect();
      return (
        row.getAttribute("title") === "room-225" && row.contains(document.elementFromPoint(x + 20, y + height / 2))
      );
    }),
  );
  await press(page.getByTitle("room-100"));
  await sees(page, "#room", "room-100");
  await page.getByLabel("Filter the rooms").fill("M-21");
  await sees(page, "#room-total", "11 of 225");
});
