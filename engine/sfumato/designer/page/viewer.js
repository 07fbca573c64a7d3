/** @file The image and the result on two canvases, and what the pointer and the keys do there. */

/** @import {Frame} from "./types.js" */
import { aim, camera, paneAt, panes, screen, toImage, toScreen, zoomBy } from "./camera.js";
import { classColour } from "./colours.js";
import { slider } from "./controls.js";
import { follow, h } from "./dom.js";
import { probe } from "./results.js";
import { state, update } from "./state.js";
import { beginStroke, strokesHere } from "./strokes.js";

const CLICK_PIXELS = 4;
/** @type {WeakMap<HTMLCanvasElement, unknown[]>} */
const drawnFrom = new WeakMap();

const sizes = new ResizeObserver(([{ contentRect }]) => {
  if (!contentRect.width) return;
  Object.assign(screen, { width: contentRect.width, height: contentRect.height });
  if (state.zoom) aim(state.zoom);
  update({ draftPixels: Math.ceil((contentRect.width * contentRect.height * devicePixelRatio ** 2) / 2) });
});
/** @type {Element | null} */
let observed = null;

/** Whether the input lies under the result in its pane too. */
const showsThrough = () => Boolean(state.result && state.result.kind !== "picture");

export function viewer() {
  const view = [screen.width, screen.height, state.zoom, state.layout, state.overview, devicePixelRatio];
  /** @param {Element} element */
  const after = (element) => {
    if (element === observed) return;
    sizes.disconnect();
    sizes.observe(element);
    observed = element;
  };
  const label = "The image. Arrow keys choose a pixel; plus and minus zoom, and 0 fits.";
  const handlers = { onpointerdown, onwheel, onkeydown, after };
  return h(
    "div.viewer",
    { class: state.side === "learn" && "painting" },
    h(
      "div.canvases",
      { tabindex: 0, role: "application", "aria-label": label, ...handlers },
      layer("input", [...view, state.original, showsThrough()], drawInput),
      layer("result", [...view, state.result, state.wipe], drawResult),
      layer("marks", [...view, state.pixel, state.strokes, state.side], drawMarks),
    ),
    state.layout === "wipe" &&
      h(
        "div.wipe",
        { style: { "--at": `${100 * state.wipe}%` } },
        slider("Wipe", state.wipe, [0, 1], (wipe) => update({ wipe }), 0.005),
      ),
  );
}

/** A canvas that is drawn again only when one of `sources` changes. @param {string} name @param {unknown[]} sources @param {(pen: CanvasRenderingContext2D) => void} draw */
function layer(name, sources, draw) {
  /** @param {HTMLCanvasElement} canvas */
  const after = (canvas) => {
    const pen = canvas.getContext("2d");
    if (!pen || drawnFrom.get(canvas)?.every((source, n) => source === sources[n])) return;
    drawnFrom.set(canvas, sources);
    const [width, height] = [screen.width, screen.height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width === width && canvas.height === height) pen.reset();
    else Object.assign(canvas, { width, height });
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (state.overview) draw(pen);
  };
  return h("canvas", { class: name, after });
}

/** @param {CanvasRenderingContext2D} pen @param {number[]} area @param {() => void} draw */
function within(pen, [left, top, width, height], draw) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  draw();
  pen.restore();
}

/** @param {CanvasRenderingContext2D} pen @param {Frame | null} frame @param {number[]} pane */
function place(pen, frame, pane) {
  if (!frame?.box) return;
  const [left, top] = toScreen(frame.box.slice(0, 2), pane);
  const [right, bottom] = toScreen(frame.box.slice(2), pane);
  pen.imageSmoothingEnabled = right - left < 2 * frame.width;
  pen.imageSmoothingQuality = right - left < frame.width / 2 ? "high" : "low";
  pen.drawImage(frame.bitmap, left, top, right - left, bottom - top);
}

/** @param {CanvasRenderingContext2D} pen */
function drawInput(pen) {
  for (const pane of panes().slice(0, showsThrough() ? 2 : 1)) {
    within(pen, pane, () => {
      place(pen, state.overview, pane);
      place(pen, state.original, pane);
    });
  }
}

/** @param {CanvasRenderingContext2D} pen */
function drawResult(pen) {
  const [pane, { result, overview }] = [panes()[1], state];
  if (!result || !overview) return;
  const hidden = state.layout === "wipe" ? state.wipe * pane[2] : 0;
  within(pen, [pane[0] + hidden, pane[1], pane[2] - hidden, pane[3]], () => {
    // The input shows faintly through classes and strengths, and not at all where a map is yet to come.
    const shade = { picture: 1, scale: 0.75, classes: 0.45, outlines: 0.15 }[result.kind];
    const [left, top] = toScreen([0, 0], pane);
    pen.fillStyle = `rgb(0 0 0 / ${shade})`;
    pen.fillRect(left, top, overview.size[0] * camera().scale, overview.size[1] * camera().scale);
    pen.globalAlpha = result.kind === "classes" ? 0.72 : 1;
    place(pen, result, pane);
  });
  pen.canvas.dataset.drawn = String(Number(pen.canvas.dataset.drawn ?? 0) + 1);
}

/** @param {CanvasRenderingContext2D} pen */
function drawMarks(pen) {
  const { scale } = camera();
  Object.assign(pen, { lineCap: "round", lineJoin: "round" });
  /** @param {string} colour @param {number} width */
  const stroke = (colour, width) => Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  within(pen, panes()[0], () => {
    for (const { points, radius, label } of state.side === "learn" ? strokesHere() : []) {
      pen.beginPath();
      for (const point of [points[0], ...points]) {
        const [x, y] = toScreen([point[0] + 0.5, point[1] + 0.5], panes()[0]);
        pen.lineTo(x, y);
      }
      stroke("#fff", 2 * radius * scale + 2);
      stroke(classColour(label), 2 * radius * scale);
    }
  });
  for (const pane of panes()) {
    within(pen, pane, () => {
      if (!state.pixel) return;
      const [x, y] = toScreen([state.pixel[0] + 0.5, state.pixel[1] + 0.5], pane);
      const side = Math.max(scale, 11);
      pen.beginPath();
      pen.rect(x - side / 2, y - side / 2, side, side);
      stroke("#000", 4);
      stroke("#fff", 2);
    });
  }
}

/** @param {MouseEvent} event */
function pointOf(event) {
  const box = observed?.getBoundingClientRect();
  return [event.clientX - (box?.left ?? 0), event.clientY - (box?.top ?? 0)];
}

/** @param {number[]} point Of the image. */
function choose(point) {
  const size = state.overview?.size ?? [0, 0];
  if (!point.every((at, n) => at >= 0 && at < size[n])) return;
  update({ pixel: point.map(Math.floor) });
  probe();
}

/** @param {PointerEvent} start */
function onpointerdown(start) {
  const [from, view] = [pointOf(start), camera()];
  if (!state.overview || start.button === 2) return;
  if (state.side === "learn" && start.button === 0 && !start.shiftKey) {
    const { extend, end } = beginStroke(toImage(from), view.scale);
    return follow(start, (event) => extend(toImage(pointOf(event), paneAt(from))), end);
  }
  let hasMoved = false;
  /** @param {PointerEvent} event */
  const pan = (event) => {
    const [right, down] = pointOf(event).map((at, n) => at - from[n]);
    hasMoved ||= Math.hypot(right, down) > CLICK_PIXELS;
    if (hasMoved && state.zoom)
      aim({ ...view, x: view.x - right / view.scale, y: view.y - down / view.scale });
  };
  follow(start, pan, () => hasMoved || choose(toImage(from)));
}

/** @param {WheelEvent} event */
function onwheel(event) {
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / (event.deltaMode ? 9 : 300)), toImage(pointOf(event)));
}

/** @param {KeyboardEvent} event */
function onkeydown(event) {
  if (event.ctrlKey || event.metaKey) return;
  const view = camera();
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (way) {
    const stride = event.shiftKey ? Math.ceil(20 / view.scale) : 1;
    choose(state.pixel?.map((at, n) => at + way[n] * stride) ?? [view.x, view.y]);
    const [x, y] = state.pixel ?? [view.x, view.y];
    const { box } = state;
    if (box && (x <= box[0] || y <= box[1] || x >= box[2] - 1 || y >= box[3] - 1)) aim({ ...view, x, y });
  } else if (["+", "=", "-"].includes(event.key)) zoomBy(event.key === "-" ? 0.5 : 2);
  else if (event.key === "0") aim(null);
  else if (event.key === " " && state.side === "learn" && state.pixel) {
    beginStroke(
      state.pixel.map((at) => at + 0.5),
      view.scale,
    ).end();
  } else return;
  event.preventDefault();
}
