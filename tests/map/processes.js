// Starts the real binary, as a server, a replay or bots. ROOMCAST_BIN says where it is.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** @import { ChildProcess } from "node:child_process" */
/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */
/** @typedef {{ url: string, address: string, child: ChildProcess }} Server */

export const BINARY = process.env.ROOMCAST_BIN ?? "../../target/debug/roomcast";
export const PATIENCE_MS = 60_000;
export const SECRET = "0123456789abcdef".repeat(2);
const FREE_PORT = "127.0.0.1:0";

/** @type {(t: TestContext, args: string[]) => ChildProcess} */
export function run(t, args) {
  const child = spawn(BINARY, args, { stdio: ["ignore", "pipe", "ignore"] });
  t.after(() => child.kill("SIGKILL"));
  return child;
}

/** @type {(child: ChildProcess, signal?: NodeJS.Signals) => Promise<unknown>} */
export function stop(child, signal = "SIGKILL") {
  child.kill(signal);
  return once(child, "exit");
}

/**
 * Suspends a process, which can still answer for a moment after the signal has been sent.
 * @param {ChildProcess} child
 */
export async function suspend(child) {
  child.kill("SIGSTOP");
  const state = () => execFileSync("ps", ["-o", "state=", "-p", `${child.pid}`]).toString();
  await until("the process to be suspended", async () => state().startsWith("T"));
}

/** @type {(t: TestContext, args: string[]) => Promise<Server>} */
async function listen(t, args) {
  const child = run(t, args);
  for await (const line of createInterface(child.stdout ?? assert.fail())) {
    const address = line.match(/^listening.*http=(\S+)/)?.[1];
    if (address) return { url: `http://${address}`, address, child };
  }
  assert.fail(`roomcast ${args[0]} did not start`);
}

/** @type {(t: TestContext, flags?: string[], address?: string) => Promise<Server>} */
export const serve = (t, flags = [], address = FREE_PORT) =>
  listen(t, ["serve", "--listen", FREE_PORT, "--http", address, ...flags]);

/** @type {(t: TestContext, file: string, flags?: string[], address?: string) => Promise<Server>} */
export const replay = (t, file, flags = [], address = FREE_PORT) =>
  listen(t, ["replay", file, "--http", address, ...flags]);

/** @type {(t: TestContext, server: Server, room: string, bots: number, flags?: string[]) => ChildProcess} */
export const swarm = (t, { url }, room, bots, flags = []) =>
  run(t, ["swarm", "--server", url, "--room", room, "--bots", `${bots}`, "--seconds", "300", ...flags]);

/**
 * Starts a proxy for the server's joins, which gives a bot a chosen client id. The server must have the secret.
 * @type {(t: TestContext, server: Server, client: string) => Promise<Server>}
 */
export async function asClient(t, server, client) {
  const proxy = createServer(async (request, response) => {
    const { method, url } = request;
    const body = method === "POST" ? JSON.stringify({ ...Object(await json(request)), client_id: client }) : null;
    const answer = await fetch(server.url + url, { method, body, headers: { Authorization: `Bearer ${SECRET}` } });
    response.writeHead(answer.status, { Connection: "close" }).end(await answer.text());
  });
  t.after(() => proxy.close());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return { ...server, url: `http://127.0.0.1:${/** @type {AddressInfo} */ (proxy.address()).port}` };
}

export const IDLE = ["--move", "idle"];

/** @param {TestContext} t */
export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "roomcast-map-"));
  t.after(() => rmSync(folder, { recursive: true, maxRetries: 3 }));
  return folder;
}

/** @param {TestContext} t */
export function secretFlags(t, secret = SECRET) {
  const file = join(temporaryFolder(t), "secret");
  writeFileSync(file, secret);
  return ["--secret-file", file];
}

/** @type {<T>(what: string, look: () => Promise<T>) => Promise<NonNullable<T>>} */
export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const seen = await look();
    if (seen) return seen;
  }
  assert.fail(`waited in vain for ${what}`);
}

/** @type {(server: Server, route: string) => Promise<any>} */
export const ask = async ({ url }, route) => (await fetch(`${url}/v1/map/${route}`)).json();

/**
 * Waits until a room has this many players, and returns them.
 * @type {(server: Server, room: string, total: number) => Promise<import("../../src/ops/map/page/api.js").Player[]>}
 */
export const playersOf = (server, room, total) =>
  until(`${total} players in ${room}`, async () => {
    const { players } = await ask(server, `room?${new URLSearchParams({ name: room })}`);
    return players?.length === total ? players : undefined;
  });

/** Recordings of 243 and 679 ticks, each with three players. */
export const ARENA_RECORDING = "../fixtures/arena-1.rcrec";
export const MINE_RECORDING = "../fixtures/mine-2.rcrec";
