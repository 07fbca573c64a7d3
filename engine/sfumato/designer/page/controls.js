/** @file Buttons, fields and numbers, alike all over the page. */

/** @import {Child, Properties} from "./dom.js" */
import { h } from "./dom.js";

const ICONS = {
  undo: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  redo: "m10 3 3 3-3 3m3-3H6.5a3.5 3.5 0 0 0 0 7H9",
  remove: "m4 4 8 8m0-8-8 8",
  add: "M8 3v10M3 8h10",
  less: "M3 8h10",
  previous: "M10 3 5 8l5 5",
  next: "m6 3 5 5-5 5",
};

/** @param {string} text @param {() => unknown} onclick @param {Properties} more */
export function button(text, onclick, more = {}) {
  return h("button", { type: "button", onclick: () => void onclick(), ...more }, text);
}

/** @param {keyof typeof ICONS} icon @param {string} label @param {() => unknown} onclick @param {Properties} more */
export function iconButton(icon, label, onclick, more = {}) {
  const properties = { type: "button", title: label, "aria-label": label, onclick: () => void onclick() };
  const drawing = h("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[icon] }));
  return h("button.icon", { ...properties, ...more }, drawing);
}

/**
 * A line of text that counts once it is left, or Enter is pressed.
 * @param {string} label @param {string | undefined} value @param {(text: string) => unknown} commit
 * @param {Properties} more
 */
export function field(label, value, commit, more = {}) {
  /** @param {Event & {target: HTMLInputElement}} event */
  const onchange = ({ target }) => void (target.value !== (value ?? "") && commit(target.value));
  const plain = { spellcheck: "false", autocomplete: "off" };
  return h("input", { "aria-label": label, value: value ?? "", onchange, ...plain, ...more });
}

/**
 * @param {string} label @param {string | undefined} value @param {string[]} options
 * @param {(option: string) => unknown} choose
 * @param {string} [unset] What the empty choice is called, if there is one.
 */
export function menu(label, value, options, choose, unset) {
  const all = [...new Set([...(unset ? [""] : []), ...options, ...(value ? [value] : [])])];
  /** @param {Event & {target: HTMLSelectElement}} event */
  const onchange = (event) => void choose(event.target.value);
  const shown = all.map((option) => h("option", { value: option }, option || unset));
  return h("select", { "aria-label": label, value: value ?? "", onchange }, shown);
}

/** @param {string} label @param {number} value @param {number[]} ends @param {(value: number) => void} slide */
export function slider(label, value, [min, max], slide, step = stepOf(max - min)) {
  /** @param {Event & {target: HTMLInputElement}} event */
  const oninput = (event) => slide(event.target.valueAsNumber);
  return h("input", { type: "range", "aria-label": label, min, max, step, value, oninput });
}

/** @param {string} label @param {boolean} checked @param {(on: boolean) => unknown} change */
export function toggle(label, checked, change) {
  const onchange = () => void change(!checked);
  return h("input", { type: "checkbox", role: "switch", "aria-label": label, checked, onchange });
}

/**
 * @template {string} K
 * @param {string} label @param {Partial<Record<K, string>>} titles @param {K} chosen @param {(key: K) => void} choose
 */
export function segments(label, titles, chosen, choose) {
  const buttons = Object.entries(titles).map(([key, title]) =>
    button(String(title), () => choose(/** @type {K} */ (key)), { "aria-pressed": key === chosen }),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/** @param {string} title @param {...Child} controls */
export const labelled = (title, ...controls) => h("label.labelled", {}, h("span", {}, title), ...controls);

/** @param {string} colour */
export const swatch = (colour) => h("span.swatch", { style: { background: colour } });

/** @param {number} share @param {string} [colour] */
export function bar(share, colour) {
  return h(
    "span.bar",
    {},
    h("span", { style: { width: `${100 * Math.min(share, 1)}%`, background: colour } }),
  );
}

/** A number as a person would write it. @param {number | string | null | undefined} value */
export function short(value, digits = 4) {
  if (typeof value !== "number") return value ?? "–";
  const rounded = Math.abs(value) >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits));
  return rounded !== 0 && Math.abs(rounded) < 1e-4 ? rounded.toExponential(0) : String(rounded);
}

/** A degree, or the two ends of a type-2 one. @param {(number | null)[]} ends */
export const degreeText = (ends) => ends.map((end) => end?.toFixed(2) ?? "–").join("–");

/** A round step of which a span has some hundreds. @param {number} span */
export const stepOf = (span) => Number(`1e${Math.floor(Math.log10(span / 150))}`);

/** A few round numbers between two ends. @param {number[]} ends */
export function ticks([low, high]) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = unit * ([1, 2, 5].find((times) => (high - low) / (times * unit) <= 6) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, n) => (first + n) * step);
}
