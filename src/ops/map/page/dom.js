// DOM helpers. All data from the server passes through them, so it is inserted only as text and never as markup.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {T} */ (found);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {...(Node | string)} children
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * Creates an element with a coloured dot followed by text.
 * @param {"li" | "span"} tag
 * @param {string} colour
 * @param {string} text
 */
export function key(tag, colour, text) {
  const made = element(tag, text);
  made.className = "key";
  made.style.setProperty("--colour", colour);
  return made;
}

/**
 * Sets a node's text only if it has changed, so that the user's selection is kept.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Gives `parent` one child for each item, in order. An item keeps its element for as long as it keeps its key, so a
 * refresh never loses a click, the focus or a scroll position.
 * @template {{ key: string | number }} Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {() => HTMLElement} create
 * @param {(child: HTMLElement, item: Item) => void} update
 */
export function reconcile(parent, items, create, update) {
  const keys = new Set(items.map(({ key }) => String(key)));
  const kept = new Map();
  for (const child of /** @type {HTMLElement[]} */ ([...parent.children])) {
    if (keys.has(child.dataset.key ?? "")) kept.set(child.dataset.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = kept.get(String(item.key)) ?? create();
    child.dataset.key ??= item.key;
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, item);
  }
}

/**
 * Fills a `dl` element. A value with an action is shown as a button.
 * @param {Element} list
 * @param {[name: string, value: string, action?: () => void][]} rows
 */
export function describe(list, rows) {
  const items = rows.map(([name, value, action], at) => ({ key: `${at} ${!action}`, name, value, action }));
  const create = () => element("div", element("dt"), element("dd"));
  reconcile(list, items, create, ({ children: [term, detail] }, { name, value, action }) => {
    setText(term, name);
    if (!action) return setText(detail, value);
    const button = detail.querySelector("button") ?? detail.appendChild(element("button"));
    button.onclick = action;
    setText(button, value);
  });
}

/**
 * Returns whether the browser's own shortcuts, such as Ctrl and +, should get a key.
 * @param {KeyboardEvent} event
 */
export const isBrowserShortcut = (event) => event.ctrlKey || event.metaKey || event.altKey;

/**
 * Clears a canvas, sizes it to the screen's resolution, and prepares it for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return { pen, width, height };
}
