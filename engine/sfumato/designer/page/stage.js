/** @file The middle of the page: the picture or the surface, with its tools and its legend. */

import { aim, camera, zoomBy } from "./camera.js";
import { classColour, SCALE_GRADIENT } from "./colours.js";
import { button, iconButton, menu, segments, short, swatch } from "./controls.js";
import { undo } from "./document.js";
import { h } from "./dom.js";
import { look, turnTo } from "./results.js";
import { ruleNumber, showsNumbers, state, update } from "./state.js";
import { outputName, rowsTable, surface } from "./surface.js";
import { viewer } from "./viewer.js";

/** @param {number} way */
export function stepImage(way) {
  const count = state.images.length;
  if (count > 1) turnTo({ image: (state.image + way + count) % count });
}

export function stage() {
  const { result, survey } = state;
  const picture = showsNumbers()
    ? h("div.numbers-view", {}, result?.axes && surface(result), survey?.table && rowsTable(survey.table))
    : viewer();
  const isWaiting = !result && !state.trouble && !state.fault;
  return h(
    "section.stage",
    { "aria-label": "Result" },
    h("div.tools", {}, state.images.length > 0 && layouts(), showsNumbers() ? axes() : imageTools()),
    h("div.picture", {}, picture, isWaiting && h("p.waiting", {}, "Working…"), problem()),
    h("div.legend", {}, caption(), h("span.spacer"), score(), outputs()),
  );
}

function layouts() {
  const titles = { sides: "Side by side", wipe: "Wipe", surface: "Surface" };
  return segments("View", titles, state.layout, (layout) => {
    if ([layout, state.layout].includes("surface")) return turnTo({ layout, side: "inspect" });
    update({ layout });
    aim(state.zoom);
  });
}

function imageTools() {
  const { images, image, overview } = state;
  const names = images.map((name, n) => (images.length > 1 ? `${n + 1}/${images.length}  ${name}` : name));
  const many = { disabled: images.length < 2 };
  // A menu of a whole large folder would slow every drag.
  const near = names.slice(Math.max(0, image - 50), image + 50);
  return [
    h("span.spacer"),
    iconButton("previous", "Previous image", () => stepImage(-1), many),
    menu("Image", names[image], near, (name) => turnTo({ image: names.indexOf(name) })),
    iconButton("next", "Next image", () => stepImage(1), many),
    h("span.spacer"),
    iconButton("less", "Zoom out", () => zoomBy(0.5)),
    button(overview ? `${Math.round(100 * camera().scale)}%` : "–", () => zoomBy(1 / camera().scale), {
      class: "quiet zoom",
      title: "Zoom to 100%",
    }),
    iconButton("add", "Zoom in", () => zoomBy(2)),
    button("Fit", () => aim(null), { class: "quiet", disabled: !state.zoom }),
  ];
}

function axes() {
  const given = state.model?.given ?? [];
  const over = state.result?.axes?.map((axis) => axis.name) ?? [];
  /** @param {string} name @param {number} place */
  const choose = (name, place) =>
    look({ over: over.includes(name) ? over.toReversed() : over.with(place, name) });
  const menus = over.map((name, place) =>
    h(
      "label.row",
      {},
      h("span.note", {}, ["across", "up"][place]),
      menu(["Across", "Up"][place], name, given, (to) => choose(to, place)),
    ),
  );
  return [
    !state.images.length && h("h2", {}, "Control surface"),
    h("span.spacer"),
    ...(given.length > 1 ? menus : []),
  ];
}

function outputs() {
  const names = state.outline?.variables.filter((v) => v.kind === "outputs").map((v) => v.name) ?? [];
  return (
    names.length > 1 && menu("Output", outputName(), names, (output) => look({ output, firstScore: null }))
  );
}

function caption() {
  const { result } = state;
  const firing = Array.isArray(state.firing) && ruleNumber(...state.firing) === null ? null : state.firing;
  if (!result) return null;
  const rules = state.outline?.blocks.flatMap((block, b) =>
    block.rules.map((rule) => String([b, rule.place])),
  );
  const count = (rules?.indexOf(String(firing)) ?? -1) + 1;
  const keys = (result.legend ?? []).map(
    (name, n) =>
      result.counts?.[n] !== 0 &&
      h(
        "span.key",
        {},
        swatch(classColour(n)),
        name,
        result.counts && h("span.note", {}, String(result.counts[n])),
      ),
  );
  const gradient = h("span.gradient", { style: { background: SCALE_GRADIENT } });
  return h(
    "div.keys",
    {},
    firing !== "gaps" && h("b", {}, firing ? `Where rule ${count} fires` : outputName()),
    result.ends && !result.line && h("span.key", {}, short(result.ends[0]), gradient, short(result.ends[1])),
    keys,
    firing && button("Back to the result", () => look({ firing: null }), { class: "quiet" }),
  );
}

function score() {
  const { score, firstScore, scoreTrouble } = state;
  if (scoreTrouble && !state.trouble)
    return h("span.note.cut", { title: scoreTrouble }, `No score: ${scoreTrouble}`);
  if (!score) return null;
  const change = score.value === null || firstScore === null ? 0 : score.value - firstScore;
  const title = "Against the ground truth. The change is since the first score.";
  return h(
    "output.score",
    { title, "aria-label": "Score" },
    h("span.note", {}, score.name),
    h("b", {}, score.value?.toFixed(3) ?? "–"),
    Math.abs(change) >= 5e-4 &&
      h(
        "span",
        { class: change > 0 !== Boolean(score.falls) ? "good" : "warning" },
        `${change > 0 ? "▲" : "▼"} ${Math.abs(change).toFixed(3)}`,
      ),
  );
}

function problem() {
  const { fault, trouble, result } = state;
  if (!fault && !trouble) return null;
  const text = fault ? `${fault.line ? `Line ${fault.line}: ` : ""}${fault.message}` : trouble;
  return h(
    "div.problem",
    { role: "alert" },
    h("p", {}, h("b", {}, text), result && h("span.note", {}, "This is the last good picture.")),
    fault && state.past.length > 0 && button("Undo that", undo),
  );
}
