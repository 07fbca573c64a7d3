/** @file Which part of the image is in view, and where on the screen its pixels lie. */

import { look } from "./results.js";
import { state } from "./state.js";

const GAP = 8;
const MOST_SCALE = 64;

/** The viewer's size, in CSS pixels. */
export const screen = { width: 1, height: 1 };

/** Each pane's left, top, width and height: the input's, then the result's. Under a wipe they are one. */
export function panes() {
  const { width, height } = screen;
  if (state.layout !== "sides") return [0, 1].map(() => [0, 0, width, height]);
  const [across, down] = state.overview?.size ?? [1, 1];
  const [half, tall] = [(width - GAP) / 2, (height - GAP) / 2];
  const isStacked = Math.min(width / across, tall / down) > 1.15 * Math.min(half / across, height / down);
  return [0, 1].map((n) =>
    isStacked ? [0, n * (tall + GAP), width, tall] : [n * (half + GAP), 0, half, height],
  );
}

function fitted() {
  const [across, down] = state.overview?.size ?? [1, 1];
  const [, , width, height] = panes()[0];
  return { scale: Math.min(width / across, height / down), x: across / 2, y: down / 2 };
}

/** Screen pixels to an image pixel, and the image's point in the middle of a pane. */
export const camera = () => state.zoom ?? fitted();

/** @param {number[]} point Of the image. @param {number[]} pane */
export function toScreen([x, y], [left, top, width, height]) {
  const view = camera();
  return [left + width / 2 + (x - view.x) * view.scale, top + height / 2 + (y - view.y) * view.scale];
}

/** @param {number[]} point Of the viewer. */
export function paneAt([x, y]) {
  return panes().findLast(([left, top]) => x >= left && y >= top) ?? panes()[0];
}

/** @param {number[]} point Of the viewer. */
export function toImage(point, pane = paneAt(point)) {
  const [left, top] = toScreen([0, 0], pane);
  return [(point[0] - left) / camera().scale, (point[1] - top) / camera().scale];
}

/** @param {{scale: number, x: number, y: number} | null} wanted Null fits the whole image. */
export function aim(wanted) {
  const size = state.overview?.size;
  if (!wanted || !size || wanted.scale <= Math.min(fitted().scale, 0.999))
    return look({ zoom: null, box: null });
  const halves = panes()[0]
    .slice(2)
    .map((side) => side / 2 / wanted.scale);
  const [x, y] = [wanted.x, wanted.y].map((middle, n) =>
    2 * halves[n] >= size[n] ? size[n] / 2 : Math.max(halves[n], Math.min(middle, size[n] - halves[n])),
  );
  const box = [x - halves[0], y - halves[1], x + halves[0] + 1, y + halves[1] + 1].map(Math.floor);
  look({ zoom: { scale: wanted.scale, x, y }, box });
}

/** @param {number} factor @param {number[]} [fixed] The image's point that stays where it is. */
export function zoomBy(factor, fixed) {
  const { scale, x, y } = camera();
  const next = Math.min(scale * factor, Math.max(MOST_SCALE, fitted().scale));
  const [keptX, keptY] = fixed ?? state.pixel?.map((at) => at + 0.5) ?? [x, y];
  aim({ scale: next, x: keptX + ((x - keptX) * scale) / next, y: keptY + ((y - keptY) * scale) / next });
}
