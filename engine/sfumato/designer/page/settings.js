/** @file The settings of the system, its blocks and its binding, and the rule file as text. */

/** @import {Outline, Settings} from "./types.js" */
import { field, labelled, menu, toggle } from "./controls.js";
import { edit, editAlong } from "./document.js";
import { h } from "./dom.js";
import { state, update } from "./state.js";

/** Controls for the keys of one mapping in the file. @param {(string | number)[]} owner @param {Settings} settings */
export function keysOf(owner, settings) {
  /** @param {string} key @returns {(value: string) => unknown} */
  const set = (key) => (value) => edit({ do: "Set", owner, key, value });
  return {
    /** @param {string} key @param {string} placeholder @param {string} [list] */
    text: (key, placeholder, list) =>
      labelled(key, field(key, settings[key], set(key), { placeholder, list })),
    /** @param {string} key @param {string[]} options @param {string} unset */
    choice: (key, options, unset) => labelled(key, menu(key, settings[key], options, set(key), unset)),
    /** @param {string} key */
    flag: (key) =>
      labelled(
        key,
        toggle(key, /^(true|yes)$/i.test(settings[key] ?? ""), (on) => set(key)(on ? "true" : "")),
      ),
  };
}

/** @param {string} table */
export const words = (table) => state.session?.words[table] ?? [];

/** @param {Outline} outline */
export function settingsPanel(outline) {
  const detector = keysOf(["detector"], outline.detector);
  const blocks = outline.blocks.map((block, place) => {
    const keys = keysOf(block.path, block.settings);
    /** @param {string} key @param {string} usual */
    const operator = (key, usual) =>
      keys.choice(
        key,
        words("operators"),
        `default (${(block.path.length && outline.settings[key]) || usual})`,
      );
    return section(
      block.path.length ? `Operators of ${block.settings.name ?? `block ${place + 1}`}` : "Operators",
      operator("conjunction", "minimum"),
      operator("disjunction", "maximum"),
      operator("implication", "minimum"),
      keys.text("activation", outline.settings.activation ?? "general", "activations"),
    );
  });
  /** @param {string} key @param {string} value */
  const setConstant = (key, value) => edit({ do: "Set", owner: ["constants"], key, value });
  /** @param {string} text */
  const addConstant = (text) => setConstant(text.split("=")[0].trim(), text.split("=")[1] ?? "1");
  return [
    section("System", keysOf([], outline.settings).text("name", "none")),
    ...blocks,
    state.model?.mode === "pixels" &&
      section(
        "On pixels",
        detector.choice("gives", ["maps", "classes", "image"], "default (one map)"),
        detector.text("smoothing", "0 pixels"),
        detector.flag("adapt"),
      ),
    section(
      "Constants",
      ...outline.constants.map(([name, value]) =>
        labelled(
          name,
          field(name, value, (v) => setConstant(name, v)),
        ),
      ),
      labelled("new", field("New constant", "", addConstant, { placeholder: "width = 2" })),
    ),
  ];
}

/** @param {string} title @param {...import("./dom.js").Child} rows */
const section = (title, ...rows) => h("section.card.form", {}, h("h3", {}, title), ...rows);

let typing = {};

export function textPanel() {
  /** @param {Event & {target: HTMLTextAreaElement}} event */
  const oninput = ({ target }) => {
    if (state.typed === null) typing = {};
    update({ typed: target.value });
    editAlong(typing, { do: "Retype", text: target.value });
  };
  const value = state.typed ?? state.text.replaceAll("\r\n", "\n");
  const lines = value.split("\n");
  const numbers = lines.map((_, n) =>
    h("div", { class: state.fault?.line === n + 1 && "bad" }, String(n + 1)),
  );
  const size = {
    rows: lines.length + 1,
    cols: lines.reduce((most, line) => Math.max(most, line.length), 0) + 2,
  };
  const properties = { "aria-label": "The rule file", spellcheck: "false", wrap: "off", value, oninput };
  return [
    h(
      "div.source",
      {},
      h("div.numbers", { "aria-hidden": true }, numbers),
      h("textarea", { ...properties, ...size }),
    ),
  ];
}
