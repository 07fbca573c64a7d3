/** @file Everything that the page shows, in one object. */

/** @import * as T from "./types.js" */

export const state = {
  session: /** @type {T.Session | null} */ (null),
  example: "",
  isOpen: false,
  images: /** @type {string[]} */ ([]),

  /** The rule file, which is the one document. */
  text: "",
  /** The file on disk when the page last agreed with it, or the example as it came. */
  base: /** @type {string | null} */ (null),
  past: /** @type {string[]} */ ([]),
  future: /** @type {string[]} */ ([]),
  /** What the text tab holds while the server has yet to answer. */
  typed: /** @type {string | null} */ (null),
  outline: /** @type {T.Outline | null} */ (null),
  fault: /** @type {T.Fault | null} */ (null),
  /** The model, and all results, are those of the last valid text. */
  goodText: "",
  model: /** @type {T.Model | null} */ (null),
  clash: /** @type {T.Clash | null} */ (null),

  image: 0,
  /** The part of the image in view; null is all of it. */
  box: /** @type {number[] | null} */ (null),
  zoom: /** @type {{scale: number, x: number, y: number} | null} */ (null),
  layout: /** @type {"sides" | "wipe" | "surface"} */ ("sides"),
  wipe: 0.5,
  /** How many pixels a draft needs, to be as fine as the screen. */
  draftPixels: 300_000,
  output: "",
  /** Whose firing is shown: a block's and a rule's place, or where none fires. */
  firing: /** @type {[number, number] | "gaps" | null} */ (null),
  pixel: /** @type {number[] | null} */ (null),
  over: /** @type {string[]} */ ([]),
  at: /** @type {Map<string, number>} */ (new Map()),

  overview: /** @type {T.Frame | null} */ (null),
  original: /** @type {T.Frame | null} */ (null),
  result: /** @type {T.Frame | null} */ (null),
  /** Why the rules, though valid, give no picture. */
  trouble: "",
  survey: /** @type {T.Survey | null} */ (null),
  probe: /** @type {T.Probe | null} */ (null),
  score: /** @type {T.Score | null} */ (null),
  firstScore: /** @type {number | null} */ (null),
  scoreTrouble: "",

  tab: /** @type {"terms" | "settings" | "text"} */ ("terms"),
  side: /** @type {"inspect" | "learn"} */ ("inspect"),
  selected: /** @type {{variable: string, term: string} | null} */ (null),
  classes: ["background", "object"],
  strokes: /** @type {T.Stroke[]} */ ([]),
  brush: { label: 0, radius: 6 },
  isLearning: false,
  isDownloading: false,
  notice: /** @type {{text: string, isBad: boolean} | null} */ (null),
  isOffline: false,
  isStarting: true,
};

let render = () => {};
let isScheduled = false;
let noticeTimer = 0;

/** @param {() => void} draw */
export function drawWith(draw) {
  render = draw;
}

/** @param {Partial<typeof state>} changes */
export function update(changes = {}) {
  Object.assign(state, changes);
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    render();
  });
}

/** @param {string} text */
export function tell(text, isBad = false) {
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => update({ notice: null }), isBad ? 9000 : 5000);
  update({ notice: { text, isBad } });
}

/** Whether sliders and the surface are shown, and not an image. */
export function showsNumbers() {
  return !state.images.length || state.layout === "surface";
}

/** A rule's number among those that are on, as the engine counts. @param {number} block @param {number} place */
export function ruleNumber(block, place) {
  const on = (state.outline?.blocks ?? []).flatMap((own, b) =>
    own.rules.filter((rule) => rule.on).map((rule) => b === block && rule.place === place),
  );
  return on.includes(true) ? on.indexOf(true) : null;
}
