import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { open, sees } from "./pages.js";
import { ask, BINARY, replay, run, serve, stop, swarm, temporaryFolder, until } from "./processes.js";

/** @param {string} file */
const verify = (file) => JSON.parse(execFileSync(BINARY, ["replay", file, "--verify", "--json"]).toString());

test("the recording of a killed server verifies and plays, and the page says that it is cut short", async (t) => {
  const recordings = temporaryFolder(t);
  const server = await serve(t, ["--record", recordings]);
  swarm(t, server, "lobby", 5, ["--loss", "0.05"]);
  await until("four seconds of play", async () => {
    const frame = await ask(server, "room?name=lobby");
    return frame.players?.length === 5 && frame.tick > 150;
  });
  const file = join(recordings, await until("a file", async () => readdirSync(recordings)[0]));
  await until("the play to reach the file", async () => verify(file).most_players === 5 && verify(file).ticks >= 120);
  await stop(server.child);
  const { verified, ending, ticks } = verify(file);
  assert.deepEqual([verified, ending], [true, "cut"]);

  const page = await open(t, await replay(t, file));
  await sees(page, "#damage", /tick/);
  await page.getByLabel("Speed").selectOption("4");
  await sees(page, "#clock", new RegExp(`tick\\s${ticks.toLocaleString("en")}$`));
  await sees(page, "#legend", "Players 5");
});

test("a recording of mine under loss verifies", async (t) => {
  const recordings = temporaryFolder(t);
  const server = await serve(t, ["--game", "mine", "--record", recordings]);
  await once(run(t, ["swarm", "--server", server.url, "--bots", "12", "--seconds", "3", "--loss", "0.05"]), "exit");
  await stop(server.child, "SIGINT");
  const report = verify(join(recordings, readdirSync(recordings)[0]));
  assert.deepEqual([report.verified, report.ending, report.most_players], [true, "whole", 12]);
  assert.ok(report.inputs > 50);
});
