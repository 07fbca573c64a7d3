/** @file Describing elements, and changing the page to match. Names only ever become text nodes. */

/**
 * @typedef {Record<string, any>} Properties
 * @typedef {{tag: string, properties: Properties, children: (View | string)[]}} View
 * @typedef {View | string | null | undefined | false} Child
 */

const SVG = "http://www.w3.org/2000/svg";
/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * @param {string} selector A tag, and its classes after dots.
 * @param {Properties} properties Attributes, `on...` handlers, `style`, and `after` to get the element.
 * @param {...(Child | Child[])} children
 * @returns {View}
 */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const all = [...classes, properties.class].filter(Boolean).join(" ") || undefined;
  // What is absent keeps its place, so that its later siblings keep their elements, and with them the focus.
  return { tag, properties: { ...properties, class: all }, children: children.flat().map((c) => c || "") };
}

/** @param {Element} parent @param {(View | string)[]} children */
export function patch(parent, children) {
  children.forEach((child, place) => {
    let node = parent.childNodes[place];
    const fits = typeof child === "string" ? node instanceof Text : shown.get(node)?.tag === child.tag;
    if (!fits) {
      const fresh = created(child, parent);
      if (node) node.replaceWith(fresh);
      else parent.append(fresh);
      node = fresh;
    }
    if (typeof child !== "string") apply(/** @type {HTMLInputElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {View | string} child @param {Element} parent */
function created(child, parent) {
  if (typeof child === "string") return document.createTextNode(child);
  const isDrawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/** @param {HTMLInputElement} element @param {View} view */
function apply(element, view) {
  const before = shown.get(element)?.properties ?? {};
  const { value, checked, after, style } = view.properties;
  shown.set(element, view);
  for (const name of Object.keys({ ...before, ...view.properties })) {
    const wanted = view.properties[name];
    if (wanted === before[name] || ["value", "checked", "after", "style"].includes(name)) continue;
    if (name.startsWith("on")) Reflect.set(element, name, wanted ?? null);
    else if (wanted === undefined || (wanted === false && !name.startsWith("aria-")))
      element.removeAttribute(name);
    else element.setAttribute(name, wanted);
  }
  for (const name of Object.keys({ ...before.style, ...style }))
    element.style.setProperty(name, style?.[name] ?? "");
  patch(element, view.children);
  if (checked !== undefined) element.checked = checked;
  // What is being typed stays, unless the document changes under it.
  const isTyped = element === document.activeElement && value === before.value;
  if (value !== undefined && !isTyped && (element.value !== String(value) || view.tag === "option")) {
    element.value = value;
  }
  after?.(element);
}

/**
 * Follows a pointer from where it went down until it is let go.
 * @param {PointerEvent} down @param {(event: PointerEvent) => void} move @param {() => void} [end]
 */
export function follow(down, move, end) {
  const following = new AbortController();
  const { signal } = following;
  /** @type {Element} */ (down.currentTarget).setPointerCapture(down.pointerId);
  const stop = () => {
    following.abort();
    end?.();
  };
  addEventListener("pointermove", move, { signal });
  addEventListener("pointerup", stop, { signal });
  addEventListener("pointercancel", stop, { signal });
}
