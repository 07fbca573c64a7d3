/** @file The choice of examples, the downloads, and the question of a clash. */

/** @import {Clash, Session} from "./types.js" */
import { termColour } from "./colours.js";
import { button, iconButton } from "./controls.js";
import { download, settleClash } from "./document.js";
import { h } from "./dom.js";
import { storedDraft } from "./drafts.js";
import { state, update } from "./state.js";

/** Two strokes for each example's card. @type {Record<string, string[]>} */
const SKETCHES = {
  outlines: ["M14 52 40 18l16 20 10-10 20 24z", "M72 15a6 6 0 1 0 12 0 6 6 0 1 0-12 0"],
  colours: ["M20 32a20 20 0 1 0 40 0 20 20 0 1 0-40 0", "M42 32a20 20 0 1 0 40 0 20 20 0 1 0-40 0"],
  coins: [
    "M16 36a16 16 0 1 0 32 0 16 16 0 1 0-32 0",
    "M54 18a8 8 0 1 0 16 0 8 8 0 1 0-16 0M64 44a10 10 0 1 0 20 0 10 10 0 1 0-20 0",
  ],
  strokes: ["M14 44c8-30 16-30 18-14s8 18 16-12", "M56 48c4-14 10-16 14-8s10 4 16-22"],
  fan: ["M10 52 34 12l24 40z", "M42 52 66 12l24 40z"],
};

/** @param {Session} session */
export function gallery({ examples, file }) {
  const cards = examples.map(({ id, title, summary }) => {
    const draft = file ? null : storedDraft(id);
    const strokes = (SKETCHES[id] ?? []).map((d, n) => h("path", { d, style: { color: termColour(n) } }));
    return h(
      "a.example",
      { href: `#${id}` },
      h("svg", { viewBox: "0 0 100 64", "aria-hidden": true }, strokes),
      h("b", {}, title),
      h("span.note", {}, summary),
      draft && draft.text !== draft.base && h("span.warning", {}, "Has your changes"),
    );
  });
  return h(
    "main.gallery",
    {},
    h("h2", {}, "Start from an example"),
    h("p.note", {}, file ? `Save will create ${file.name}.` : "Drag a term, and see the result change."),
    h("div.examples", {}, cards),
    h("p.note", {}, "To work on files of your own: ", h("code", {}, "sfumato design rules.yaml photos/")),
  );
}

/** @param {string} title @param {(() => void) | null} close @param {...import("./dom.js").Child} content */
function dialog(title, close, ...content) {
  /** @param {HTMLDialogElement} element */
  const after = (element) => element.open || element.showModal();
  /** @param {Event} event */
  const oncancel = (event) => (close ? close() : event.preventDefault());
  const heading = h("div.heading", {}, h("h2", {}, title), close && iconButton("remove", "Close", close));
  return h("dialog", { "aria-label": title, after, oncancel, onclose: () => update() }, heading, ...content);
}

export function downloads() {
  const close = () => {
    document.querySelector("dialog")?.close();
    update({ isDownloading: false });
  };
  /** @param {string} title @param {string} note @param {Record<string, string>} formats */
  const group = (title, note, formats, as_detector = false) =>
    h(
      "section.formats",
      { "aria-label": title },
      h("p", {}, h("b", {}, title), h("span.note", {}, note)),
      Object.entries(formats).map(([format, name]) =>
        button(name, () => {
          close();
          download(format, { as_detector });
        }),
      ),
    );
  const code = { onnx: "ONNX", c: "C" };
  const isDetector = state.model?.mode === "pixels" || Object.keys(state.outline?.detector ?? {}).length > 0;
  return dialog(
    "Download",
    close,
    group("Rule file", "For Sfumato, MATLAB, fuzzylite or IEC 61131-7", {
      yaml: "YAML",
      fis: "FIS",
      fll: "FLL",
      fcl: "FCL",
    }),
    isDetector && group("Detector", "Takes an image", code, true),
    group("System", "Takes a number for each input", code),
    group("Figure", "Terms and surfaces", { png: "PNG", svg: "SVG", pdf: "PDF" }),
  );
}

/** @param {Clash} clash */
export function clashDialog({ theirs, merged, lines }) {
  const kinds = new Map([
    ["-", "theirs"],
    ["+", "mine"],
  ]);
  const changes = lines.map((line) =>
    h(
      "div",
      { class: kinds.get(line[0]) },
      h("span", {}, { "-": "file", "+": "page" }[line[0]]),
      line.slice(1),
    ),
  );
  return dialog(
    `${state.session?.file?.name} changed on disk`,
    null,
    h(
      "p.note",
      {},
      "The page has unsaved changes too. Nothing is written until you save, and Undo reaches the side that you leave.",
    ),
    h("div.changes", { tabindex: 0 }, changes),
    h(
      "div.row",
      {},
      button("Download the file’s", () => download("yaml", { text: theirs }), { class: "quiet" }),
      button("Download the page’s", () => download("yaml"), { class: "quiet" }),
      h("span.spacer"),
      button("Take the file’s", () => settleClash(theirs)),
      button("Keep the page’s", () => settleClash(state.text)),
      merged !== null && button("Keep both", () => settleClash(merged), { class: "primary" }),
    ),
  );
}
