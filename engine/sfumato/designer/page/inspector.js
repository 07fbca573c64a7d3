/** @file Why the rules give what they give at one pixel, object or row of sliders. */

/** @import {Reading} from "./types.js" */
import { classColour, termColour } from "./colours.js";
import { bar, degreeText, field, segments, short, slider } from "./controls.js";
import { h } from "./dom.js";
import { chart, curvePaths, marker } from "./plot.js";
import { showsNumbers, state, tell, update } from "./state.js";
import { learnPanel } from "./strokes.js";
import { hold } from "./surface.js";

export function inspector() {
  const tabs = segments("Task", { inspect: "Inspect", learn: "Paint and learn" }, state.side, (side) =>
    update({ side }),
  );
  return h(
    "aside.inspector",
    { "aria-label": "Inspector" },
    h("div.tools", {}, showsNumbers() ? h("h2", {}, "Try values") : tabs),
    state.side === "learn" && !showsNumbers()
      ? h("div.scroll.stack", {}, learnPanel())
      : h("div.scroll.stack", {}, readings()),
  );
}

function readings() {
  const { probe } = state;
  if (!probe) {
    const what =
      state.model?.mode === "objects" ? "an object to see its measures" : "a pixel to see its features";
    const hint = `Click ${what}, each rule’s strength and the output’s set.`;
    return showsNumbers()
      ? []
      : [h("p.empty", {}, hint), h("p.empty", {}, "Click a rule to see where it fires.")];
  }
  return [
    probe.title && h("div.heading", {}, h("h3", {}, probe.title), h("span.note", {}, probe.result)),
    ...probe.inputs.map(input),
    ...probe.outputs.map(output),
  ];
}

/** @param {Reading} reading */
function input(reading) {
  const { name } = reading;
  const feature = state.probe?.features?.find((own) => own[0] === name);
  const ends = showsNumbers() && state.model?.given.includes(name) && extentOf(name);
  const value = state.at.get(name) ?? Number(reading.value);
  /** @param {string} text */
  const commit = (text) =>
    text.trim() && Number.isFinite(Number(text))
      ? hold([[name, Number(text)]])
      : tell(`${name} must be a number.`, true);
  return h(
    "section.reading",
    {},
    h(
      "header",
      {},
      h("b", {}, name),
      ends ? field(`Value of ${name}`, short(value, 6), commit) : h("span", {}, short(reading.value)),
    ),
    feature && h("p.note", {}, `${feature[1]} is ${short(feature[2])} of ${short(feature[3])}`),
    ends && slider(name, value, ends, (to) => hold([[name, to]])),
    degrees(reading, termColour),
  );
}

/** @param {string} name */
const extentOf = (name) => state.model?.drawings.find((drawing) => drawing.name === name)?.extent;

/** @param {Reading} reading */
function output(reading) {
  const { name, value, set } = reading;
  const isWords = state.outline?.variables.find((variable) => variable.name === name)?.words;
  return h(
    "section.reading.output",
    {},
    h(
      "header",
      {},
      h("b", {}, name),
      h("output", { "aria-label": name }, value === null ? "no rule fires" : short(value)),
    ),
    set && outputSet(name, set.x, set.curve, value),
    degrees(reading, isWords ? classColour : termColour),
  );
}

/** @param {string} name @param {number[]} x @param {number[][]} curve @param {unknown} value */
function outputSet(name, x, curve, value) {
  const ends = [x[0], x[x.length - 1]];
  const [upper, lower] = curve.map((degrees) => curvePaths(x, [degrees], ends));
  const shapes = [
    h("path.area", { d: upper.area }),
    h("path.area", { d: lower.area }),
    h("path.line", { d: upper.line }),
  ];
  return chart(`The set of ${name}`, ends, h("g.term.set", {}, shapes), marker(value, ends));
}

/** @param {Reading} reading @param {(place: number) => string} colour */
function degrees(reading, colour) {
  const rows = reading.degrees.map(([term, ...ends], place) =>
    h(
      "li",
      {},
      h("span.cut", {}, term),
      bar(Math.max(...ends), colour(place)),
      h("span", {}, degreeText(ends)),
    ),
  );
  return h("ul.degrees", {}, rows);
}
