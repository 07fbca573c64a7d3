/** @file The rules as sentences, with their switches, weights and strengths. */

/** @import {Outline, Rule} from "./types.js" */
import { sentenceField } from "./completion.js";
import { bar, button, degreeText, field, iconButton, toggle } from "./controls.js";
import { edit } from "./document.js";
import { h } from "./dom.js";
import { look } from "./results.js";
import { ruleNumber, state, update } from "./state.js";

/** @param {Outline} outline */
export function rulesPanel(outline) {
  let count = 0;
  const blocks = outline.blocks.map((block, place) => {
    const title = block.settings.name ?? `Block ${place + 1}`;
    const label = block.path.length ? `New rule in ${title}` : "New rule";
    /** @param {string} text */
    const add = (text) => void edit({ do: "SetRule", block: place, text });
    return h(
      "div",
      {},
      block.path.length > 0 && h("h3", {}, title),
      h(
        "ol",
        {},
        block.rules.map((rule) => row(rule, place, ++count)),
      ),
      h("div.new", {}, sentenceField(label, "", add, { placeholder: "Add a rule: if … is … then … is …" })),
    );
  });
  return h(
    "section.rules",
    { "aria-label": "Rules", inert: state.isOffline },
    h("div.heading", {}, h("h2", {}, "Rules"), gaps()),
    h("div.scroll", {}, blocks),
  );
}

function gaps() {
  const share = state.survey?.gaps;
  if (share === undefined) return null;
  const mode = state.model?.mode;
  const what = mode === "numbers" ? (state.session?.table ? "rows" : "inputs’ ranges") : mode;
  if (!share && state.firing !== "gaps") return h("span.note", {}, `The rules cover all of the ${what}`);
  const percent = share && share < 0.001 ? "under 0.1" : (100 * share).toFixed(1);
  const show = () => look({ firing: state.firing === "gaps" ? null : "gaps" });
  const properties = { class: "quiet warning", "aria-pressed": state.firing === "gaps", title: "Show where" };
  return button(`No rule fires on ${percent}% of the ${what}`, show, properties);
}

/** @param {Rule} rule @param {number} block @param {number} count */
function row(rule, block, count) {
  const { place } = rule;
  /** @param {object} change */
  const set = (change) => void edit({ do: "SetRule", block, place, ...change });
  // While the text is invalid, the engine's numbers are those of other rules.
  const number = state.fault ? null : ruleNumber(block, place);
  const strength = number === null ? undefined : state.probe?.strengths[number];
  const isShown = String(state.firing) === String([block, place]);
  const isFaulty = rule.on && rule.line === state.fault?.line;
  const show = () => look({ firing: isShown ? null : [block, place] });
  /** @param {MouseEvent & {target: Element}} event */
  const onclick = ({ target }) => {
    if (number !== null && !isShown && !target.closest("button, .weight, [type=checkbox]")) show();
  };
  const remove = () => {
    update({ firing: null });
    set({ text: "" });
  };
  const where = `Show where rule ${count} fires`;
  return h(
    "li.rule",
    {
      class: [!rule.on && "off", isShown && "shown", isFaulty && "faulty"].filter(Boolean).join(" "),
      onclick,
    },
    button(String(count), show, {
      class: "count",
      title: where,
      "aria-label": where,
      "aria-pressed": isShown,
      disabled: number === null,
    }),
    toggle(`Rule ${count} is on`, rule.on, (on) => set({ on })),
    sentenceField(`Rule ${count}`, rule.text, (text) => set({ text }), { "aria-invalid": isFaulty }),
    number !== null && state.survey?.peaks[number] === 0
      ? h("span.strength.warning", {}, "never fires")
      : h("span.strength", {}, strength && [bar(Math.max(...strength)), degreeText(strength)]),
    field(`Weight of rule ${count}`, rule.weight || "1", (weight) => set({ weight }), {
      class: "weight",
      title: "Weight, from 0 to 1",
      inputmode: "decimal",
    }),
    iconButton("remove", `Remove rule ${count}`, remove),
    isFaulty && h("p.fault", {}, state.fault?.message),
  );
}
