/** @file A card for each variable: its plot, its terms and its settings. */

/** @import {Drawing, Outline, Term, Variable} from "./types.js" */
import { classColour, termColour } from "./colours.js";
import { button, field, iconButton, labelled, menu, short, swatch } from "./controls.js";
import { edit } from "./document.js";
import { h } from "./dom.js";
import { termPlot } from "./plot.js";
import { keysOf, words } from "./settings.js";
import { state, tell, update } from "./state.js";

/** @param {Outline} outline */
export function variablesPanel(outline) {
  /** @param {string} title @param {string} kind */
  const adder = (title, kind) => button(title, () => edit({ do: "AddVariable", kind }), { class: "quiet" });
  /** @param {string} kind */
  const cards = (kind) => h("div", {}, outline.variables.filter((v) => v.kind === kind).map(card));
  return [
    h("div.heading", {}, h("h2", {}, "Inputs"), adder("Add input", "input")),
    cards("inputs"),
    h("div.heading", {}, h("h2", {}, "Outputs"), adder("Add output", "output"), adder("Add words", "words")),
    cards("outputs"),
  ];
}

/** @param {import("./types.js").Edit} change */
async function remove(change) {
  const countOn = () =>
    state.outline?.blocks.flatMap((block) => block.rules).filter((rule) => rule.on).length ?? 0;
  const before = countOn();
  await edit(change);
  const count = before - countOn();
  if (count > 0)
    tell(`${count === 1 ? "The rule that used it is" : `The ${count} rules that used it are`} off.`);
}

/** @param {Variable} variable */
function card(variable) {
  const { name, terms } = variable;
  const drawing = state.model?.drawings.find((own) => own.name === name);
  const feature = state.model?.features[state.model.given.indexOf(name)];
  const chosen = terms.find((term) => state.selected?.variable === name && state.selected.term === term.name);
  const isFaulty = [variable, ...terms].some((part) => part.line === state.fault?.line);
  const chips = terms.map((term, place) =>
    h(
      "button.chip",
      {
        type: "button",
        class: term.line === state.fault?.line && "bad",
        "aria-pressed": term === chosen,
        onclick: () => update({ selected: term === chosen ? null : { variable: name, term: term.name } }),
      },
      swatch(variable.words ? classColour(place) : termColour(place)),
      term.name,
    ),
  );
  /** @param {string} to */
  const rename = (to) => edit({ do: "RenameVariable", variable: name, name: to });
  /** @param {string} to */
  const bind = (to) => edit({ do: "Bind", variable: name, feature: to || name });
  return h(
    "section.card",
    { "aria-label": name, class: isFaulty && "faulty" },
    h(
      "header",
      {},
      field(`Name of ${name}`, name, rename, { class: "name", title: name }),
      feature !== undefined &&
        field(`Feature of ${name}`, feature === name ? "" : feature, bind, {
          class: "feature",
          list: "features",
          placeholder: "feature",
          title: `The pixel feature is ${feature}`,
        }),
      iconButton("remove", `Remove ${name}`, () => remove({ do: "RemoveVariable", variable: name })),
    ),
    drawing && drawing.x.length > 0 && termPlot(drawing),
    h(
      "div.chips",
      {},
      iconButton("add", `Add a term to ${name}`, () => addTerm(name)),
      chips,
    ),
    chosen && termEditor(variable, chosen, drawing),
    isFaulty && h("p.fault", {}, state.fault?.message),
    variableSettings(variable),
  );
}

/** @param {string} variable */
async function addTerm(variable) {
  await edit({ do: "AddTerm", variable });
  const term = state.outline?.variables.find((own) => own.name === variable)?.terms.at(-1);
  if (term) update({ selected: { variable, term: term.name } });
}

/** @param {Variable} variable @param {Term} term @param {Drawing | undefined} drawing */
function termEditor(variable, term, drawing) {
  const which = { variable: variable.name, term: term.name };
  const parameters = drawing?.terms.find((own) => own.name === term.name)?.parameters ?? [];
  const shape = /(\w+)\s*\(/.exec(term.text)?.[1].toLowerCase() ?? "";
  /** @param {string} name */
  const rename = async (name) => {
    const before = state.text;
    await edit({ do: "RenameTerm", ...which, name });
    if (state.text !== before) update({ selected: { variable: variable.name, term: name.trim() } });
  };
  /** @param {string} to */
  const reshape = (to) => to && edit({ do: "Reshape", ...which, shape: to });
  const numbers = parameters.map(({ name, value }, index) => {
    /** @param {string} text */
    const commit = (text) => {
      const number = Number(text.replace(",", "."));
      if (text.trim() && Number.isFinite(number))
        edit({ do: "MoveTerm", ...which, values: { [index]: number } });
      else tell(`The ${name} must be a number. An expression goes in the line below.`, true);
    };
    const properties = { inputmode: "decimal", disabled: Boolean(state.fault) };
    return labelled(name, field(name, short(value, 6), commit, properties));
  });
  const shapes = words("shapes");
  return h(
    "div.editor",
    {},
    h(
      "div.row",
      {},
      field("Name of the term", term.name, rename),
      !variable.words && menu("Shape", shapes.includes(shape) ? shape : "", shapes, reshape, "expression"),
      iconButton("remove", `Remove the term ${term.name}`, () => remove({ do: "RemoveTerm", ...which })),
    ),
    numbers.length > 0 && h("div.parameters", {}, numbers),
    !variable.words &&
      field("Expression", term.text, (text) => edit({ do: "SetTerm", ...which, text }), { class: "code" }),
  );
}

/** @param {Variable} variable */
function variableSettings(variable) {
  const { name, range } = variable;
  const keys = keysOf([variable.kind, name], variable.settings);
  const ends = ["Low", "High"].map((end, place) =>
    field(`${end} end of ${name}`, range[place], (text) =>
      edit(() => {
        const now = state.outline?.variables.find((own) => own.name === name)?.range ?? range;
        return { do: "SetRange", variable: name, ends: now.with(place, text) };
      }),
    ),
  );
  const usual = state.model?.defuzzifiers.find(([output]) => output === name)?.[1];
  const own =
    variable.kind === "inputs"
      ? [keys.text("period", "does not go round"), keys.text("value", "given, not computed")]
      : [
          !variable.words &&
            keys.choice(
              "defuzzifier",
              words("defuzzifiers"),
              variable.settings.defuzzifier ? "default" : `default (${usual})`,
            ),
          keys.choice("aggregation", words("operators"), "default"),
          keys.text("default", "none"),
          keys.flag("hold"),
        ];
  const numeric = variable.words ? [] : [labelled("range", ...ends), keys.flag("clamp")];
  return h(
    "details",
    {},
    h("summary", { "aria-label": `Settings of ${name}`, title: "Range and settings" }, "⋯"),
    h("div.form", {}, numeric, own),
  );
}
