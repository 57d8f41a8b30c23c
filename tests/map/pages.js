// Opens the map in a real browser, and uses it as an operator does.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.js";
import { PATIENCE_MS, SECRET, until } from "./processes.js";

/** @import { TestContext } from "node:test" */
/** @import { Locator, Page } from "playwright-core" */
/** @import { Frame } from "../../src/ops/map/page/api.js" */
/** @import { Server } from "./processes.js" */
/** @typedef {{ viewport: { width: number, height: number }, hasTouch: boolean, isMobile: boolean }} Screen */
/** @typedef {{ x: number, y: number }} Point */

export const DESKTOP = { viewport: { width: 1280, height: 720 }, hasTouch: false, isMobile: false };
export const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

export const PLAYER = "4cc9f0";
export const WALL = "62748f";
export const SELECTION = "ffffff";

const browser = await launch();
after(() => browser.close());

/** @type {(name: string, body: (t: TestContext, screen: Screen) => Promise<void>) => void} */
export function testOnBothScreens(name, body) {
  test(`${name} (desktop)`, (t) => body(t, DESKTOP));
  test(`${name} (phone)`, (t) => body(t, PHONE));
}

/**
 * Opens the map, and fails the test if it throws, breaks its policy, asks anything of another origin or is wider than
 * the screen. With `hasClock`, the test can stop and advance the page's clock.
 * @type {(t: TestContext, server: Server, screen?: Screen, options?: { room?: string, hasClock?: boolean }) => Promise<Page>}
 */
export async function open(t, { url }, screen = DESKTOP, { room, hasClock } = {}) {
  const page = await browser.newPage(screen);
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  t.after(async () => {
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.close();
    assert.deepEqual(faults, []);
    assert.equal(width, screen.viewport.width);
  });
  if (hasClock) await Promise.all([page.clock.install(), page.addInitScript(countOpenRequests)]);
  const response = await page.goto(room ? `${url}/#${new URLSearchParams({ room })}` : url);
  assert.match(response?.headers()["content-security-policy"] ?? "", /default-src 'none'/);
  return page;
}

/** Runs in the page. A request counts until the page has read its answer. */
function countOpenRequests() {
  const counter = Object.assign(window, { openRequests: 0 });
  for (const [owner, name] of /** @type {[any, string][]} */ ([
    [window, "fetch"],
    [Response.prototype, "json"],
  ])) {
    const original = owner[name];
    owner[name] = function (/** @type {unknown[]} */ ...args) {
      counter.openRequests++;
      return original.apply(this, args).finally(() => counter.openRequests--);
    };
  }
}

/**
 * Stops the page's clock at a moment when the page has this status and waits for no answer. A test then counts the
 * page's own seconds, so a slow machine cannot fail it.
 * @type {(page: Page, status?: string) => Promise<void>}
 */
export async function pauseClock(page, status = "live") {
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + PATIENCE_MS);
  await until(`the status "${status}"`, async () => {
    if (await page.evaluate("openRequests > 0")) return false;
    if ((await page.locator("#status").textContent()) === status) return true;
    await page.clock.runFor(500);
  });
}

/** @param {Page} page */
const isPhone = (page) => page.viewportSize()?.width === PHONE.viewport.width;

/** @type {(target: Locator, position?: Point) => Promise<void>} */
export const press = (target, position) => target[isPhone(target.page()) ? "tap" : "click"]({ position });

/** @type {(within: Page | Locator, name: string | RegExp) => Locator} */
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/**
 * Opens a panel, unless the screen is wide enough to show it always.
 * @type {(page: Page, name: "Rooms" | "Players" | "Inspector" | "Charts" | "Profiler") => Promise<void>}
 */
export async function openPanel(page, name) {
  if (isPhone(page) || !["Rooms", "Players"].includes(name)) await press(button(page.getByLabel("Panels"), name));
}

/** @type {(page: Page, secret?: string) => Promise<void>} */
export async function enterSecret(page, secret = SECRET) {
  await page.getByLabel("Secret").fill(secret);
  await page.keyboard.press("Enter");
}

/** @type {(page: Page, id: number | string) => Promise<void>} */
export async function find(page, id) {
  await page.getByLabel("Find a player").fill(`${id}`);
  await press(button(page, "Find"));
}

/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
export const sees = (page, selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();

/**
 * The value of a row of the inspector.
 * @type {(page: Page, name: string) => Locator}
 */
export const inspected = (page, name) => page.locator("#inspector dt").getByText(name, { exact: true }).locator("+ dd");

/** @param {Locator} target */
export const boxOf = async (target) => (await target.boundingBox()) ?? assert.fail(`${target} is not shown`);

/**
 * Where a colour is on the canvas: its topmost pixel, and the centre of all its pixels.
 * @type {(page: Page, colour: string) => Promise<{ top: Point, centre: Point } | null>}
 */
export const locate = (page, colour) =>
  page.locator("#world").evaluate((/** @type {HTMLCanvasElement} */ canvas, hex) => {
    const { width, height } = canvas;
    const pixels = new DataView(
      (canvas.getContext("2d")?.getImageData(0, 0, width, height).data ?? new Uint8Array()).buffer,
    );
    const wanted = Number.parseInt(`${hex}ff`, 16);
    const points = [];
    for (let at = 0; at < width * height; at++) {
      if (pixels.getUint32(4 * at) === wanted) points.push({ x: at % width, y: Math.floor(at / width) });
    }
    const centre = { x: 0, y: 0 };
    for (const { x, y } of points)
      Object.assign(centre, { x: centre.x + x / points.length, y: centre.y + y / points.length });
    return points.length ? { top: points[0], centre } : null;
  }, colour);

/** @type {(page: Page, colour?: string) => Promise<{ top: Point, centre: Point }>} */
export const spot = (page, colour = PLAYER) => until(`#${colour} to be drawn`, () => locate(page, colour));

/**
 * Waits until the centre of a colour is at a point.
 * @type {(page: Page, colour: string, point: Point) => Promise<unknown>}
 */
export const seesAt = (page, colour, { x, y }) =>
  until(`#${colour} at ${x}, ${y}`, async () => {
    const { centre } = await spot(page, colour);
    return Math.hypot(centre.x - x, centre.y - y) < 4;
  });

/** @param {Page} page */
export async function middleOfMap(page) {
  const { width, height } = await boxOf(page.locator("#world"));
  return { x: width / 2, y: height / 2 };
}

/** @param {Page} page */
export async function seeMovement(page) {
  const first = await spot(page);
  await until("players to move", async () => Math.abs((await spot(page)).top.x - first.top.x) > 20);
}

/**
 * A headless browser has no tabs to switch between, so this tells the page what a browser would.
 * @type {(page: Page, isHidden: boolean) => Promise<void>}
 */
export const setHidden = (page, isHidden) =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, isHidden);

/**
 * Waits for this many further requests to a route, which shows that the page has gone on polling.
 * @type {(page: Page, route: string, total: number) => Promise<void>}
 */
export async function polls(page, route, total) {
  for (let seen = 0; seen < total; seen++) await page.waitForResponse((response) => response.url().includes(route));
}

/**
 * Pauses a replay, and moves its slider to a tick.
 * @type {(page: Page, tick: number) => Promise<void>}
 */
export async function seek(page, tick) {
  await press(button(page, "Previous tick"));
  await page.getByLabel("Tick", { exact: true }).fill(`${tick}`);
}

/**
 * Changes each frame on its way to the page, to show what the binary's games do not have.
 * @type {(page: Page, edit: (frame: Frame) => void) => Promise<unknown>}
 */
export const editFrames = (page, edit) =>
  page.route("**/v1/map/room?*", async (route) => {
    const response = await route.fetch().catch(() => undefined);
    if (!response?.ok()) return route.abort();
    const json = await response.json();
    edit(json);
    await route.fulfill({ json });
  });
