// Saves the map of the game mine at the given address as docs/map.png, with a player in the inspector.

import { launch } from "./browser.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
// The bots need some time to fill their bags.
await page.waitForTimeout(20_000);
await page.goto(process.argv[2] ?? "http://127.0.0.1:7780/");
await page.getByRole("button", { name: /^Player 42 / }).click();
await page.getByRole("button", { name: "Follow" }).click();
for (let step = 0; step < 2; step++) await page.getByLabel("Zoom in").click();
await page.mouse.move(0, 0);
await page.waitForTimeout(1500);
await page.screenshot({ path: "../../docs/map.png" });
await browser.close();
