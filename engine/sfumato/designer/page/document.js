/** @file The text of the rule file: edits, undo, saving, and changes on disk. They happen one at a time. */

/** @import {Edit} from "./types.js" */
import { ask, attempt } from "./api.js";
import { storeDraft, storedDraft } from "./drafts.js";
import { putOffRest, question, rulesChanged, turnTo } from "./results.js";
import { state, tell, update } from "./state.js";

const MOST_STEPS = 500;

/** @typedef {{from?: string}} Gesture A drag, or a run of typing. It is one step to undo. */

let queue = Promise.resolve();
/** @type {Gesture | undefined} */
let lastGesture;
/** @type {WeakMap<Gesture, Edit>} */
const waiting = new WeakMap();

/** @param {() => Promise<unknown>} work */
function inTurn(work) {
  const before = queue;
  queue = attempt(() => before.then(work));
  return queue;
}

/** @param {any} answer Of the server, on the text that the page now holds. */
function show({ text, outline, fault, model, frame, bytes }) {
  update({ text, fault, outline: outline ?? state.outline, ...(outline ? {} : { tab: "text" }) });
  storeDraft();
  if (!model) return;
  update({ model, goodText: text });
  rulesChanged(frame && { ...frame, bytes });
}

/** @param {string} text @param {Gesture} [gesture] */
function remember(text, gesture) {
  if (text === state.text) return;
  if (!gesture || gesture !== lastGesture) update({ past: [...state.past.slice(-MOST_STEPS), state.text] });
  lastGesture = gesture;
  update({ future: [], text });
}

/** @param {string} text */
async function become(text) {
  lastGesture = undefined;
  update({ text, typed: null });
  storeDraft();
  show(await ask("edit", { text }));
}

/** @param {Edit} edit @param {Gesture} [gesture] */
async function apply(edit, gesture) {
  const features = state.model?.features ?? [];
  const asked = { text: gesture?.from ?? state.text, edit: { features, ...edit } };
  const isDrag = gesture && edit.dragged && state.result;
  if (isDrag) putOffRest();
  const answer = await (isDrag ? ask("drag", { ...question(), ...asked }) : ask("edit", asked));
  remember(answer.text, gesture);
  if (edit.do !== "Retype") update({ typed: null });
  show(answer);
}

/** @param {Edit | (() => Edit)} change A function is asked once the edits before it are done. */
export function edit(change) {
  return inTurn(() => apply(typeof change === "function" ? change() : change));
}

/** Of the edits of one gesture that wait, only the newest is sent. @param {Gesture} gesture @param {Edit} change */
export function editAlong(gesture, change) {
  const isQueued = waiting.has(gesture);
  waiting.set(gesture, change);
  if (isQueued) return;
  inTurn(async () => {
    const newest = waiting.get(gesture) ?? change;
    waiting.delete(gesture);
    gesture.from ??= state.text;
    await apply(newest, gesture).catch((error) => {
      // Typing needs no server, so it is kept even without one.
      if (newest.do === "Retype") remember(String(newest.text), gesture);
      storeDraft();
      throw error;
    });
  });
}

/** Another text, as one step to undo. @param {string} text @param {Partial<typeof state>} changes */
export function replace(text, changes = {}) {
  return inTurn(() => {
    remember(text);
    update(changes);
    return become(text);
  });
}

/** @param {"past" | "future"} from @param {"past" | "future"} to */
function travel(from, to) {
  return inTurn(async () => {
    const text = state[from].at(-1);
    if (text === undefined) return;
    update({ [from]: state[from].slice(0, -1), [to]: [...state[to], state.text] });
    await become(text);
  });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

const gone = () => `${state.session?.file?.name} is no longer on disk. Save writes it again.`;

/** Starts on the file or an example, or on what was left unsaved of it. @param {string} example */
export function open(example) {
  return inTurn(async () => {
    const { file } = state.session ?? {};
    const opened = await ask("open", { example });
    const base = file ? file.text : opened.text;
    const draft = storedDraft(example);
    const isNew = Boolean(file) && !base?.trim();
    // Of a file that is gone, the draft may be the only copy.
    const hasWork = draft && draft.text !== base && (draft.text !== draft.base || isNew);
    const blank = { past: [], future: [], strokes: [], classes: ["background", "object"] };
    const text = isNew ? opened.text : base;
    update({ ...blank, ...draft, ...(hasWork ? {} : { base, text }), example, images: opened.images });
    if (isNew) update({ base });
    update({ model: null, outline: null, selected: null, firing: null, output: "", at: new Map() });
    // An example that is chosen for a new file takes its place. A reload chooses nothing.
    if (isNew && example && !state.isStarting) remember(text);
    else if (hasWork) tell(base === null && draft.base !== null ? gone() : "Your unsaved work is back.");
    turnTo({ isOpen: true, image: 0, layout: "sides", side: example === "strokes" ? "learn" : "inspect" });
    await become(state.text);
  });
}

/** Another tab has changed the draft that this one shares. */
export function followDraft() {
  return inTurn(async () => {
    const draft = storedDraft();
    const isNew = draft && draft.text !== state.text;
    update({ ...draft });
    if (isNew) await become(draft.text);
  });
}

/** Takes in a change on disk or, if there is unsaved work, asks. */
async function meetDisk() {
  const { text } = await ask("disk");
  if (text === state.base) return update({ clash: null });
  if (text === null || text === state.text) {
    if (text === null) tell(gone());
    update({ base: text, clash: null });
    storeDraft();
  } else if (state.text === state.base) {
    remember(text);
    update({ base: text });
    tell(`${state.session?.file?.name} changed on disk, and the page followed.`);
    await become(text);
  } else if (text !== state.clash?.theirs) {
    update({ clash: await ask("clash", { text: state.text, base: state.base }) });
  }
}

export async function watchDisk() {
  // A file that is being written may not be readable yet. The next look will tell.
  const found = await ask("disk").catch(() => null);
  const expected = state.clash?.theirs ?? state.base;
  if (found && state.isOpen && state.session?.file && found.text !== expected) await inTurn(meetDisk);
}

/** The side that is not chosen becomes a step to undo. @param {string} chosen */
export function settleClash(chosen) {
  const theirs = state.clash?.theirs ?? "";
  update({ clash: null, base: theirs, past: chosen === theirs ? state.past : [...state.past, theirs] });
  return replace(chosen);
}

/** @param {string} format @param {{text?: string, as_detector?: boolean}} options */
export async function download(format, options = {}) {
  await queue;
  await attempt(async () => {
    const { name, bytes } = await ask("download", { text: state.text, format, ...options });
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([bytes]));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    tell(`Downloaded ${name}.`);
  });
}

export function save() {
  const file = state.session?.file;
  if (!file?.canSave) return download("yaml");
  return inTurn(async () => {
    if (state.fault) return tell(`Not saved: ${state.fault.message}`, true);
    const { text, base } = state;
    if (!(await ask("save", { text, base })).saved) return meetDisk();
    file.text = text;
    update({ base: text });
    storeDraft();
    tell(`Saved ${file.name}.`);
  });
}
