/** @file Painting strokes of each class, and learning rules from them. */

import { ask, attempt } from "./api.js";
import { classColour } from "./colours.js";
import { button, field, iconButton, labelled, slider } from "./controls.js";
import { replace } from "./document.js";
import { h } from "./dom.js";
import { storeDraft } from "./drafts.js";
import { state, tell, update } from "./state.js";

/** A draft may come back beside other images, so a stroke goes by its image's name too. */
const usable = () => state.strokes.filter((stroke) => state.images[stroke.image] === stroke.name);

export const strokesHere = () => usable().filter((stroke) => stroke.image === state.image);

/** @param {number[]} start A point of the image. @param {number} scale */
export function beginStroke(start, scale) {
  const { image, brush, strokes: before } = state;
  const radius = Math.max(brush.radius / scale, 0.5);
  /** @type {import("./types.js").Stroke} */
  const stroke = { image, name: state.images[image], label: brush.label, radius, points: [] };
  /** @param {number[]} point */
  const extend = (point) => {
    stroke.points.push(point.map(Math.floor));
    update({ strokes: [...before, stroke] });
  };
  extend(start);
  return { extend, end: storeDraft };
}

/** @param {Partial<typeof state>} changes */
function keep(changes) {
  update(changes);
  storeDraft();
}

async function learn() {
  update({ isLearning: true });
  await attempt(async () => {
    const { text } = await ask("learn", { strokes: usable(), classes: state.classes });
    await replace(text, { firing: null, selected: null, output: "" });
    tell("These rules were learned from your strokes. Undo brings back the earlier ones.");
  });
  update({ isLearning: false });
}

export function learnPanel() {
  const { classes, brush, strokes } = state;
  const rows = classes.map((name, label) => {
    const count = usable().filter((stroke) => stroke.label === label).length;
    const properties = { type: "radio", name: "class", "aria-label": `Paint ${name}` };
    /** @param {string} text */
    const rename = (text) =>
      text.trim() && !classes.includes(text.trim())
        ? keep({ classes: classes.with(label, text.trim()) })
        : tell("Each class needs a name of its own.", true);
    return h(
      "div.row",
      { style: { "--colour": classColour(label) } },
      h("input.paint", {
        ...properties,
        checked: brush.label === label,
        onchange: () => update({ brush: { ...brush, label } }),
      }),
      field(`Name of class ${label + 1}`, name, rename),
      h("span.note", {}, `${count} ${count === 1 ? "stroke" : "strokes"}`),
    );
  });
  const add = () =>
    keep({ classes: [...classes, `class${classes.length + 1}`], brush: { ...brush, label: classes.length } });
  const isReady = new Set(usable().map((stroke) => stroke.label)).size > 1;
  return [
    h(
      "p.note",
      {},
      "Paint a few strokes of each class on the input, near its borders too. Shift and a drag pans.",
    ),
    h(
      "section.form",
      {},
      h("div.heading", {}, h("h2", {}, "Classes"), iconButton("add", "Add a class", add)),
      rows,
    ),
    labelled(
      "brush",
      slider("Brush size", brush.radius, [1, 30], (radius) => update({ brush: { ...brush, radius } }), 1),
    ),
    h(
      "div.row",
      {},
      button("Remove last stroke", () => keep({ strokes: strokes.slice(0, -1) }), {
        disabled: !strokes.length,
      }),
      button("Clear", () => keep({ strokes: [] }), { disabled: !strokes.length }),
    ),
    button(state.isLearning ? "Learning…" : "Learn", learn, {
      class: "primary",
      disabled: !isReady || state.isLearning,
    }),
  ];
}
