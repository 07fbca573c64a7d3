/** @file Unsaved work in the browser's storage, where it outlives the page and the server. */

import { state, tell } from "./state.js";

const MOST_STEPS = 30;

/** @typedef {Pick<typeof state, "text" | "base" | "past" | "future" | "classes" | "strokes">} Draft */

export function draftKey(example = state.example) {
  return `sfumato-1 ${state.session?.identity} ${state.session?.file ? "" : example}`;
}

/** @returns {Draft | null} */
export function storedDraft(example = state.example) {
  try {
    return JSON.parse(localStorage.getItem(draftKey(example)) ?? "null");
  } catch {
    return null;
  }
}

export function storeDraft() {
  const { text, base, past, future, classes, strokes } = state;
  // Storage is small, and the work matters more than its history.
  for (const steps of [MOST_STEPS, 1]) {
    const draft = { text, base, classes, strokes, past: past.slice(-steps), future: future.slice(-steps) };
    try {
      localStorage.setItem(draftKey(), JSON.stringify(draft));
      return;
    } catch {}
  }
  tell("This browser cannot keep a draft. Save before you close the page.", true);
}
