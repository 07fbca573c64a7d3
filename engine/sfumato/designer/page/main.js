/** @file Putting the page together, and starting it. */

/** @import {Session} from "./types.js" */
import { ask, attempt } from "./api.js";
import { completions } from "./completion.js";
import { button, iconButton, segments } from "./controls.js";
import { clashDialog, downloads, gallery } from "./dialogs.js";
import { followDraft, open, redo, replace, save, undo, watchDisk } from "./document.js";
import { h, patch } from "./dom.js";
import { draftKey, storedDraft } from "./drafts.js";
import { inspector } from "./inspector.js";
import { look } from "./results.js";
import { rulesPanel } from "./rules.js";
import { settingsPanel, textPanel, words } from "./settings.js";
import { stage, stepImage } from "./stage.js";
import { drawWith, state, update } from "./state.js";
import { variablesPanel } from "./variables.js";

const WATCH_MS = 600;

/** @param {Session} session */
function header({ file, examples }) {
  const { base, isOpen, past, future, fault } = state;
  const name = file?.name ?? examples.find((example) => example.id === state.example)?.title;
  const isChanged = state.text !== base;
  const status = isChanged ? "Unsaved changes" : file?.canSave ? "Saved" : "";
  const saving = file?.canSave
    ? { title: "Ctrl+S", disabled: Boolean(fault) || !isChanged }
    : { title: "Downloads a .yaml file; the original is never written", disabled: Boolean(fault) };
  document.title = `${isOpen ? `${isChanged ? "• " : ""}${name} – ` : ""}Sfumato designer`;
  return h(
    "header.top",
    {},
    h("h1", {}, h("img", { src: "icon.svg", alt: "" }), "Sfumato"),
    isOpen && [
      !file?.text?.trim() && h("a", { href: "#examples" }, "Examples"),
      h("b.cut", {}, name),
      h("span.note.status", {}, status),
      h("span.spacer"),
      iconButton("undo", "Undo", undo, { disabled: !past.length }),
      iconButton("redo", "Redo", redo, { disabled: !future.length }),
      button("Revert", () => replace(base ?? ""), { class: "quiet", disabled: !isChanged || base === null }),
      button("Download…", () => update({ isDownloading: true }), { disabled: Boolean(fault) }),
      button(file?.canSave ? "Save" : "Save a copy", save, { class: "primary", ...saving }),
    ],
  );
}

function workspace() {
  const { outline, tab } = state;
  const titles = { terms: "Terms", settings: "Settings", text: "Text" };
  const panel =
    tab === "text" ? textPanel() : outline && (tab === "terms" ? variablesPanel : settingsPanel)(outline);
  return h(
    "main.workspace",
    { class: tab === "text" && "wide" },
    h(
      "section.definition",
      { "aria-label": "Definition" },
      h(
        "div.tools",
        {},
        segments("Part", titles, tab, (chosen) => update({ tab: chosen })),
      ),
      // Only the text can be edited without the server.
      h("div.scroll", { inert: state.isOffline && tab !== "text" }, panel),
    ),
    h("div.middle", {}, stage(), outline && rulesPanel(outline)),
    inspector(),
  );
}

function page() {
  const { session, notice, clash } = state;
  const stopped =
    "The designer has stopped. Your work is kept: run the same command again, and open its address.";
  return h(
    "div.page",
    {},
    session && header(session),
    state.isOffline && h("p.offline", { role: "alert" }, stopped),
    session && (state.isOpen ? workspace() : !state.isStarting && gallery(session)),
    completions(),
    clash && clashDialog(clash),
    state.isDownloading && downloads(),
    h("div.notices", { role: "status" }, notice && h("p", { class: notice.isBad && "bad" }, notice.text)),
  );
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const isField = focused.matches("input:not([type]), textarea");
  const command = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
  if (!state.isOpen || event.defaultPrevented || state.clash || state.isDownloading) return;
  if (command === "s") {
    // What is being typed counts once its field is left.
    focused.blur();
    focused.focus();
    save();
  } else if (isField) return;
  else if (command === "y" || (command === "z" && event.shiftKey)) redo();
  else if (command === "z") undo();
  else if (["[", "]"].includes(event.key)) stepImage(event.key === "]" ? 1 : -1);
  else if (event.key === "Escape" && state.firing) look({ firing: null });
  else return;
  event.preventDefault();
}

async function route() {
  const { file, examples } = state.session ?? {};
  const example = examples?.find(({ id }) => `#${id}` === location.hash)?.id ?? "";
  const hasDraft = storedDraft("")?.text.trim() && location.hash !== "#examples";
  const hasOwn = file && (file.text?.trim() || hasDraft);
  if (example || hasOwn) await open(example);
  else update({ isOpen: false });
}

async function watch() {
  await watchDisk();
  setTimeout(watch, WATCH_MS);
}

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
drawWith(() => patch(root, [page()]));
addEventListener("keydown", onKey);
addEventListener("hashchange", route);
addEventListener("storage", (event) => state.isOpen && event.key === draftKey() && followDraft());
attempt(async () => {
  update({ session: await ask("start") });
  /** @param {string} id */
  const list = (id) =>
    h(
      "datalist",
      { id },
      words(id).map((word) => h("option", {}, word)),
    );
  patch(document.body.appendChild(document.createElement("div")), ["features", "activations"].map(list));
  await route();
  update({ isStarting: false });
  watch();
});
