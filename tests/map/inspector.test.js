import assert from "node:assert/strict";
import {
  button,
  find,
  inspected,
  middleOfMap,
  open,
  openPanel,
  press,
  SELECTION,
  seek,
  sees,
  seesAt,
  spot,
  testOnBothScreens,
  WALL,
} from "./pages.js";
import { ask, MINE_RECORDING, playersOf, replay, serve, swarm, until } from "./processes.js";

/** @import { Page } from "playwright-core" */

/**
 * Selects the first entity of a kind in the list, and returns its id.
 * @type {(page: Page, kind: string) => Promise<string>}
 */
async function choose(page, kind) {
  await openPanel(page, "Players");
  await page.getByLabel("Kind to list").selectOption(kind);
  const row = button(page, new RegExp(`^${kind} `)).first();
  const name = await row.getAttribute("title");
  await press(row);
  await openPanel(page, "Inspector");
  await sees(page, "#selected-name", kind);
  return name?.split(" ")[1] ?? assert.fail();
}

/** @type {(page: Page, kind: string) => Promise<number>} */
const drawn = async (page, kind) =>
  Number((await page.locator("#legend").textContent())?.match(new RegExp(`${kind} ([\\d,]+)`))?.[1].replace(",", ""));

testOnBothScreens(
  "any entity shows its live fields and owner, and a player's view hides the rest",
  async (t, screen) => {
    const server = await serve(t, ["--game", "mine"]);
    swarm(t, server, "lobby", 8);
    const [viewer, other] = await playersOf(server, "lobby", 8);
    const page = await open(t, server, screen);
    await spot(page, WALL);

    // The charter is the one entity that cannot despawn during the test.
    const id = await choose(page, "Charter");
    assert.equal(await inspected(page, "Entity id").textContent(), id);
    assert.equal(await inspected(page, "Owner").textContent(), "none");
    assert.equal(await button(page, "Kick…").count(), 0);

    await find(page, viewer.id);
    await inspected(page, "bag").waitFor();
    assert.equal(await inspected(page, "Owner").textContent(), `Player ${viewer.id}`);
    const position = await inspected(page, "position").textContent();
    await until("the position to change", async () => (await inspected(page, "position").textContent()) !== position);

    // A player is sent nine sectors, which have four veins each.
    assert.ok((await drawn(page, "Ore")) > 36);
    await press(button(page, "View as player"));
    await until("the player's view", async () => (await drawn(page, "Ore")) <= 36);
    await find(page, other.id);
    await inspected(page, "coins (not sent)").waitFor();
    await press(button(page, "Show all"));
    await inspected(page, "coins").waitFor();
    await until("the whole room", async () => (await drawn(page, "Ore")) > 36);
  },
);

testOnBothScreens("the inspector follows a replay tick by tick", async (t, screen) => {
  const server = await replay(t, MINE_RECORDING);
  const page = await open(t, server, screen);
  /** @type {(name: string, text: string) => Promise<void>} */
  const shows = (name, text) => inspected(page, name).getByText(text, { exact: true }).waitFor();
  await seek(page, 320);
  await sees(page, "#legend", "Drone 5");
  await spot(page, WALL);

  await find(page, 1);
  await shows("bag", "1 item");
  await shows("0", "ore_kind: Gold, pieces: 10");
  await press(button(page, "View as player"));
  await sees(page, "#legend", "Ore 36");
  await press(button(page, "Show all"));
  await sees(page, "#legend", "Ore 188");

  await find(page, 2);
  await shows("position", "-60.75, 0, -5.58");
  await press(button(page, "Next tick"));
  await shows("position", (await ask(server, "room?tick=321&entity=2")).inspected.fields[0].value.join(", "));
  await press(button(page, "Previous tick"));
  await shows("position", "-60.75, 0, -5.58");

  // Centre the map on a vein, select something else, and then pick the vein on the map.
  const vein = await choose(page, "Ore");
  if ((await button(page, "Follow").getAttribute("aria-pressed")) === "false") await press(button(page, "Follow"));
  for (let steps = 0; steps < 4; steps++) await press(button(page, "Zoom in"));
  const middle = await middleOfMap(page);
  await seesAt(page, SELECTION, middle);
  await press(button(page, "Clear the selection"));
  await press(page.locator("#world"), middle);
  await shows("Entity id", vein);
  assert.match((await inspected(page, "ore_kind").textContent()) ?? "", /^(Copper|Iron|Gold)$/);

  await choose(page, "Drone");
  await seek(page, 0);
  await sees(page, "#selected-note", "not in the room at this tick");
  await seek(page, 320);
  const owner = await inspected(page, "Owner").textContent();
  await press(inspected(page, "Owner").getByRole("button"));
  await sees(page, "#selected-name", owner ?? assert.fail());
  assert.equal(await button(page, "Kick…").count(), 0);
});
