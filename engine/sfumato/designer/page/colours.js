/** @file Turning the server's frames into pictures, in colours that colour-blind users can tell apart. */

/** @import {Frame} from "./types.js" */

/** Okabe and Ito's. */
const CLASSES = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442", "#999999"];
/** From dark to light, so that it also reads without hue. */
const SCALE = ["#1b2150", "#28508c", "#2a8597", "#62b58a", "#f5e65c"];
const OUTLINE = 128;

export const SCALE_GRADIENT = `linear-gradient(to right, ${SCALE.join(", ")})`;

/** @param {number} place */
export const classColour = (place) => CLASSES[place % CLASSES.length];

/** The same, as the theme shades them for lines and text. @param {number} place */
export const termColour = (place) => `var(--term-${place % CLASSES.length})`;

/** @param {string} hex */
const channels = (hex) => [1, 3, 5].map((start) => Number.parseInt(hex.slice(start, start + 2), 16));

/** @param {Frame["kind"]} kind @param {number} level */
function colourOf(kind, level) {
  if (kind === "picture") return [level, level, level, 255];
  if (level === 0) return [0, 0, 0, 0];
  if (kind === "classes") return [...channels(classColour(level - 1)), 255];
  if (kind === "outlines") {
    return [...channels(classColour((level - 1) % OUTLINE)), level > OUTLINE ? 255 : 70];
  }
  const along = ((level - 1) / 254) * (SCALE.length - 1);
  const [low, high] = [Math.floor(along), Math.ceil(along)].map((stop) => channels(SCALE[stop]));
  return [...low.map((value, n) => value + (high[n] - value) * (along % 1)), 255];
}

/** @type {Map<string, Uint32Array>} */
const tables = new Map();

/** @param {Frame["kind"]} kind */
function tableOf(kind) {
  const levels = () => Array.from({ length: 256 }, (_, level) => colourOf(kind, level)).flat();
  const table = tables.get(kind) ?? new Uint32Array(new Uint8ClampedArray(levels()).buffer);
  tables.set(kind, table);
  return table;
}

/** @param {Frame} frame @returns {Frame} */
export function painted(frame) {
  const { bytes, width, height } = frame;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  if (bytes.length === pixels.length) {
    const table = tableOf(frame.kind);
    for (let n = 0; n < pixels.length; n++) pixels[n] = table[bytes[n]];
  } else {
    for (let n = 0; n < pixels.length; n++) {
      pixels[n] = bytes[3 * n] | (bytes[3 * n + 1] << 8) | (bytes[3 * n + 2] << 16) | 0xff000000;
    }
  }
  const bitmap = new OffscreenCanvas(width, height);
  bitmap.getContext("2d")?.putImageData(image, 0, 0);
  return { ...frame, bitmap };
}
