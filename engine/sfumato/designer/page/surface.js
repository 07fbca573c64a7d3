/** @file The control surface, and the rows of a table. */

/** @import {Frame, Table} from "./types.js" */
import { button, short, ticks } from "./controls.js";
import { follow, h } from "./dom.js";
import { look } from "./results.js";
import { state } from "./state.js";

/** @param {number} value @param {number[]} ends */
const percent = (value, [low, high]) =>
  `${Math.max(0, Math.min(100, (100 * (value - low)) / (high - low || 1)))}%`;

/** @param {[string, number][]} values */
export const hold = (values) => look({ at: new Map([...state.at, ...values]) });

/** @param {Frame} frame */
export function surface(frame) {
  const axes = frame.axes ?? [];
  const upwards =
    axes[1] ?? (frame.line && { name: state.firing ? "strength" : outputName(), ends: frame.ends });
  /** @param {string} name @param {number[]} ends */
  const where = (name, ends) =>
    percent(Number(state.probe?.inputs.find((r) => r.name === name)?.value), ends);
  /** @param {PointerEvent & {currentTarget: Element}} start */
  const onpointerdown = (start) => {
    const box = start.currentTarget.getBoundingClientRect();
    /** @param {PointerEvent} event */
    const move = ({ clientX, clientY }) => {
      const shares = [(clientX - box.left) / box.width, (box.bottom - clientY) / box.height];
      const inside = shares.map((share) => Math.max(0, Math.min(1, share)));
      hold(
        axes.map(({ name, ends: [low, high] }, n) => [name, Number(short(low + inside[n] * (high - low)))]),
      );
    };
    move(start);
    follow(start, move);
  };
  /** @param {HTMLCanvasElement} canvas */
  const after = (canvas) => {
    Object.assign(canvas, { width: frame.width, height: frame.height });
    canvas.getContext("2d")?.drawImage(frame.bitmap, 0, 0);
  };
  /** @param {{name: string, ends?: number[]} | undefined} axis @param {string} side */
  const scale = (axis, side) =>
    h(
      "div.scale",
      { class: side },
      h("b", {}, axis?.name),
      axis?.ends?.[0] !== axis?.ends?.[1] &&
        ticks(axis?.ends ?? []).map((x) =>
          h("span", { style: { [side]: percent(x, axis?.ends ?? []) } }, short(x)),
        ),
    );
  const left = where(axes[0].name, axes[0].ends);
  return h(
    "div.surface",
    {},
    scale(upwards, "bottom"),
    h(
      "div.field",
      {
        onpointerdown,
        role: "img",
        "aria-label": "The control surface",
        class: (frame.line || state.firing) && "plain",
      },
      frame.line ? line(frame.line, frame.ends ?? [0, 1]) : h("canvas", { after }),
      state.probe &&
        (axes[1]
          ? h("span.spot", { style: { left, bottom: where(axes[1].name, axes[1].ends) } })
          : h("span.plumb", { style: { left } })),
    ),
    scale(axes[0], "left"),
  );
}

export function outputName() {
  const names = state.outline?.variables.filter((v) => v.kind === "outputs").map((v) => v.name) ?? [];
  return names.includes(state.output) ? state.output : names[0];
}

/** It breaks where there is no value. @param {(number | null)[]} values @param {number[]} ends */
function line(values, [low, high]) {
  const steps = values.map((value, n) =>
    value === null
      ? ""
      : `${typeof values[n - 1] === "number" ? "L" : "M"}${n} ${(high - value) / (high - low || 1)}`,
  );
  const properties = { viewBox: `0 0 ${values.length - 1} 1`, preserveAspectRatio: "none" };
  return h("svg", properties, h("path", { d: steps.join("") }));
}

/** @param {Table} table */
export function rowsTable({ columns, rows, count }) {
  const given = state.model?.given ?? [];
  const body = rows.map((cells, n) => {
    /** @type {[string, number][]} */
    const values = given.flatMap((name, place) =>
      cells[place] === null ? [] : [[name, Number(cells[place])]],
    );
    const isHeld = values.length > 0 && values.every(([name, value]) => state.at.get(name) === value);
    const number = button(String(n + 1), () => {}, { class: "count", "aria-label": `Inspect row ${n + 1}` });
    return h(
      "tr",
      { class: isHeld && "shown", onclick: () => hold(values) },
      h("td", {}, number),
      cells.map((cell) => h("td", {}, short(cell))),
    );
  });
  const shown = count > rows.length ? `the first ${rows.length} of ` : "";
  return h(
    "div.rows",
    {},
    h(
      "table",
      {},
      h("caption", {}, `${state.session?.table}: ${shown}${count.toLocaleString()} rows`),
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          ["row", ...columns].map((name) => h("th", {}, name)),
        ),
      ),
      h("tbody", {}, body),
    ),
  );
}
