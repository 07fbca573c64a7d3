/** @file A variable's terms over its histogram, with handles to drag. The server gives every curve. */

/** @import {Drawing, DrawnTerm, Handle, Histogram} from "./types.js" */
import { termColour } from "./colours.js";
import { short, stepOf, ticks } from "./controls.js";
import { edit, editAlong } from "./document.js";
import { follow, h } from "./dom.js";
import { state, update } from "./state.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [320, 104, 10, 310, 9, 86];
/** An axis that followed the terms would move from under the pointer. @type {{name: string, ends: number[]} | null} */
let frozen = null;

/** @param {number} degree */
const down = (degree) => BOTTOM - Math.max(-0.1, Math.min(degree, 1.1)) * (BOTTOM - TOP);

/** @param {number[]} ends @returns {(x: number) => number} */
export function along([low, high]) {
  return (x) => LEFT + ((x - low) / (high - low)) * (RIGHT - LEFT);
}

/** The upper curve as a line, and the area down to the lower one or the axis. @param {number[]} x @param {number[][]} curve @param {number[]} ends */
export function curvePaths(x, [upper, lower], ends) {
  const across = along(ends);
  const inside = x.flatMap((value, n) => (ends[0] <= value && value <= ends[1] ? [n] : []));
  /** @param {number[] | undefined} degrees */
  const points = (degrees) =>
    inside.map((n) => `${across(x[n]).toFixed(1)} ${down(degrees?.[n] ?? 0).toFixed(1)}`);
  const line = `M${points(upper).join("L")}`;
  return inside.length
    ? { line, area: `${line}L${points(lower).reverse().join("L")}Z` }
    : { line: "", area: "" };
}

/** @param {string} label @param {number[]} ends @param {...import("./dom.js").Child} layers */
export function chart(label, ends, ...layers) {
  const marks = ticks(ends).map((x) => h("text", { x: along(ends)(x), y: HEIGHT - 3 }, short(x)));
  const axis = h("g.axis", { "aria-hidden": true }, h("path", { d: `M${LEFT} ${BOTTOM}H${RIGHT}` }), marks);
  return h(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": label },
    axis,
    ...layers,
  );
}

/** @param {unknown} value @param {number[]} ends */
export function marker(value, ends) {
  const isInside = typeof value === "number" && ends[0] <= value && value <= ends[1];
  return isInside && h("path.marker", { d: `M${along(ends)(value)} ${TOP - 5}V${BOTTOM}` });
}

/** @param {Drawing} drawing */
export function termPlot(drawing) {
  const { name, extent, x } = drawing;
  const histogram = state.survey?.histograms.find((own) => own.name === name);
  const reach = [
    Math.max(x[0], Math.min(extent[0], histogram?.ends[0] ?? Infinity)),
    Math.min(x[x.length - 1], Math.max(extent[1], histogram?.ends[1] ?? -Infinity)),
  ];
  const ends = frozen?.name === name ? frozen.ends : reach;
  const reading = [...(state.probe?.inputs ?? []), ...(state.probe?.outputs ?? [])].find(
    (r) => r.name === name,
  );
  const chosen = state.selected?.variable === name ? state.selected.term : null;
  /** @param {(term: DrawnTerm) => import("./dom.js").Child[]} parts */
  const layer = (parts) =>
    h(
      "g",
      {},
      drawing.terms.map((term, place) => {
        const emphasis = chosen === null ? "" : chosen === term.name ? "chosen" : "other";
        return h("g.term", { class: emphasis, style: { color: termColour(place) } }, parts(term));
      }),
    );
  return chart(
    `Terms of ${name}`,
    ends,
    histogram && h("path.histogram", { d: bars(histogram, ends) }),
    marker(reading?.value, ends),
    layer((term) => shape(drawing, term, ends)),
    layer((term) => term.handles.map((handle) => knob(name, term, handle, ends))),
  );
}

/** Heights are square roots, since most pixels lie in one or two bins. @param {Histogram} histogram @param {number[]} ends */
function bars({ counts, ends: [low, high] }, ends) {
  const most = Math.max(...counts, 1);
  /** @param {number} n */
  const edge = (n) => Math.max(LEFT, Math.min(RIGHT, along(ends)(low + ((high - low) * n) / counts.length)));
  const steps = counts.map((count, n) => `V${down(0.92 * Math.sqrt(count / most))}H${edge(n + 1)}`);
  return `M${edge(0)} ${BOTTOM}${steps.join("")}V${BOTTOM}Z`;
}

/** @param {Drawing} drawing @param {DrawnTerm} term @param {number[]} ends */
function shape(drawing, term, ends) {
  const spike = term.handles[0] ? `M${along(ends)(term.handles[0].x)} ${BOTTOM}V${TOP}` : "";
  const { line, area } = term.curve ? curvePaths(drawing.x, term.curve, ends) : { line: spike, area: "" };
  const places = term.handles.filter((handle) => term.parameters[handle.index].role === "place");
  /** @param {PointerEvent} event */
  const onpointerdown = (event) => drag(event, drawing.name, term, places, ends);
  return [
    h("path.area", { d: area, class: term.curve?.[1] && "band" }),
    h("path.line", { d: line }),
    h("path.grip", { d: line, onpointerdown }, h("title", {}, term.name)),
  ];
}

/** @param {string} variable @param {DrawnTerm} term @param {Handle} handle @param {number[]} ends */
function knob(variable, term, handle, ends) {
  const { name, role, value } = term.parameters[handle.index];
  const label = `${variable} ${term.name}: ${name}`;
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const way = { ArrowLeft: -handle.sign, ArrowRight: handle.sign, ArrowDown: -1, ArrowUp: 1 }[event.key];
    if (!way) return;
    event.preventDefault();
    const step = stepOf(ends[1] - ends[0]) * (event.shiftKey ? 50 : 5);
    edit(() => {
      const now = state.model?.drawings
        .find((d) => d.name === variable)
        ?.terms.find((t) => t.name === term.name);
      const values = { [handle.index]: (now?.parameters[handle.index]?.value ?? value) + way * step };
      return { do: "MoveTerm", variable, term: term.name, values, dragged: true };
    });
  };
  const properties = {
    class: role,
    cx: Math.max(LEFT, Math.min(RIGHT, along(ends)(handle.x))),
    cy: down(handle.y),
    r: 4,
    tabindex: 0,
    role: "slider",
    "aria-label": label,
    "aria-valuenow": value,
    onkeydown,
    onfocus: (/** @type {{target: Element}} */ { target }) =>
      target.matches(":focus-visible") && update({ selected: { variable, term: term.name } }),
    onpointerdown: (/** @type {PointerEvent} */ event) => drag(event, variable, term, [handle], ends),
  };
  return h("circle.handle", properties, h("title", {}, `${label} ${short(value)}`));
}

/** @param {PointerEvent} start @param {string} variable @param {DrawnTerm} term @param {Handle[]} handles @param {number[]} ends */
function drag(start, variable, term, handles, ends) {
  const box = /** @type {SVGElement} */ (start.currentTarget).ownerSVGElement?.getBoundingClientRect();
  if (!box || start.button !== 0) return;
  const unitsPerPixel = ((ends[1] - ends[0]) / (RIGHT - LEFT)) * (WIDTH / box.width);
  const [step, gesture] = [stepOf(ends[1] - ends[0]), {}];
  const selected = { variable, term: term.name };
  if (state.fault) return update({ selected });
  frozen = { name: variable, ends };
  /** @param {PointerEvent} event */
  const move = (event) => {
    const shift = Math.round(((event.clientX - start.clientX) * unitsPerPixel) / step) * step;
    const values = handles.map(({ index, sign }) => [index, term.parameters[index].value + sign * shift]);
    const change = { variable, term: term.name, values: Object.fromEntries(values), dragged: true };
    editAlong(gesture, { do: "MoveTerm", ...change });
  };
  follow(start, move, () => {
    frozen = null;
    // Only now, since the term's editor moves the cards below it.
    update({ selected });
  });
}
