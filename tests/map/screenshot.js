// Saves the map at the given address as docs/map.png, once its charts have filled.

import { launch } from "./browser.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
await page.goto(process.argv[2] ?? "http://127.0.0.1:7780/");
await page.waitForTimeout(31_000);
await page.getByLabel("Find a player").fill("42");
await page.getByLabel("Find a player").blur();
await page.waitForTimeout(500);
await page.screenshot({ path: "../../docs/map.png" });
await browser.close();
