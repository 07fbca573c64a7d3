/** @file A field for a rule, which offers the words that can come next. */

import { h } from "./dom.js";
import { words } from "./settings.js";
import { state, update } from "./state.js";

const KEYWORDS = ["if", "is", "then", "and", "or", "with"];
const TOKEN = /"(?:[^"]|"")*"?|[^\s(),"]+|[(),]/g;
const MOST_OFFERED = 8;

/** @type {{input: HTMLTextAreaElement, start: number, options: string[], chosen: number} | null} */
let offer = null;

/** @param {string} name */
function spelled(name) {
  const isPlain = /^[^\s(),"]+$/.test(name) && !KEYWORDS.includes(name.toLowerCase());
  return isPlain ? name : `"${name.replaceAll('"', '""')}"`;
}

/** @param {string[]} tokens Those before the word that is being typed. */
function following(tokens) {
  const lower = tokens.map((token) => token.toLowerCase());
  const concludes = lower.includes("then");
  const variables = (state.outline?.variables ?? []).filter((v) => !concludes || v.kind === "outputs");
  const keyword = lower.findLastIndex((token) => KEYWORDS.includes(token));
  const last = tokens.at(-1);
  if (last === undefined) return ["if"];
  if (lower[keyword] === "with") return [];
  if (lower[keyword] !== "is") {
    const names = variables.map((variable) => spelled(variable.name));
    return names.includes(last) ? ["is"] : names;
  }
  const variable = variables.find((own) => spelled(own.name) === tokens[keyword - 1]);
  const terms = variable?.terms.map((term) => spelled(term.name)) ?? [];
  if (terms.includes(last) || last === ")" || last === "any") {
    return concludes ? ["and", "with"] : ["then", "and", "or"];
  }
  return [...terms, ...words("hedges")];
}

/** @param {HTMLTextAreaElement} input */
function suggest(input) {
  const before = input.value.slice(0, input.selectionStart ?? 0);
  const tokens = [...before.matchAll(TOKEN)].map((match) => match[0]);
  const begun = tokens.length && before.endsWith(tokens[tokens.length - 1]) && !/[(),]$/.test(before);
  const typed = begun ? (tokens.pop() ?? "") : "";
  /** @param {string} word */
  const bare = (word) => word.replace(/^"/, "").toLowerCase();
  const fitting = following(tokens).filter((word) => bare(word).startsWith(bare(typed)));
  const options = fitting.includes(typed) ? [] : fitting.slice(0, MOST_OFFERED);
  // With nothing begun, Enter still ends the rule.
  offer = options.length
    ? { input, start: before.length - typed.length, options, chosen: typed ? 0 : -1 }
    : null;
  update();
}

/** @param {string} word */
function accept(word) {
  if (!offer) return;
  const { input, start } = offer;
  const caret = input.selectionStart ?? start;
  const rest = /^[^\s(),]*\s?/.exec(input.value.slice(caret))?.[0] ?? "";
  input.setRangeText(`${word} `, start, caret + rest.length, "end");
  suggest(input);
}

function close() {
  offer = null;
  update();
}

/** @param {string} label @param {string} text @param {(text: string) => void} commit @param {import("./dom.js").Properties} more */
export function sentenceField(label, text, commit, more = {}) {
  // A completed word raises no change event, so leaving and Enter are watched instead.
  /** @param {HTMLTextAreaElement} input */
  const finish = (input) => {
    const typed = input.value.trim();
    close();
    if (typed === text || input.dataset.sent === typed) return;
    if (text) input.dataset.sent = typed;
    else input.value = "";
    commit(typed);
  };
  /** @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
  const onkeydown = (event) => {
    const way = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (offer && way) {
      offer.chosen =
        (Math.max(offer.chosen, way > 0 ? -1 : 0) + way + offer.options.length) % offer.options.length;
      update();
    } else if (offer && offer.chosen >= 0 && ["Enter", "Tab"].includes(event.key)) {
      accept(offer.options[offer.chosen]);
    } else if (event.key === "Enter") finish(event.target);
    else if (event.key === "Escape" && offer) close();
    else return;
    event.preventDefault();
  };
  const isOpen = offer?.input.ariaLabel === label;
  // A long rule wraps, so that its conclusion stays in view.
  return h("textarea.sentence", {
    "aria-label": label,
    value: text,
    rows: 1,
    spellcheck: "false",
    role: "combobox",
    "aria-autocomplete": "list",
    "aria-controls": "completions",
    "aria-expanded": isOpen,
    "aria-activedescendant": isOpen ? `completion-${offer?.chosen}` : undefined,
    onkeydown,
    oninput: (/** @type {{target: HTMLTextAreaElement}} */ { target }) => {
      delete target.dataset.sent;
      suggest(target);
    },
    onblur: (/** @type {{target: HTMLTextAreaElement}} */ { target }) => {
      // Another window has the focus, or the page has taken the field away.
      if (document.activeElement !== target && target.isConnected) finish(target);
    },
    ...more,
  });
}

export function completions() {
  if (!offer) return null;
  const { input, start, options, chosen } = offer;
  const box = input.getBoundingClientRect();
  const items = options.map((word, n) => {
    /** @param {PointerEvent} event */
    const onpointerdown = (event) => {
      event.preventDefault();
      accept(word);
    };
    return h(
      "li",
      { id: `completion-${n}`, role: "option", "aria-selected": n === chosen, onpointerdown },
      word,
    );
  });
  const left = `min(${box.left}px + ${start}ch, ${box.right - 80}px)`;
  const style = { left, bottom: `${innerHeight - box.top + 2}px` };
  return h("ul.completions", { id: "completions", role: "listbox", "aria-label": "Next word", style }, items);
}
