/** @file Asking the server. */

import { state, tell, update } from "./state.js";

const NEWLINE = 10;

/**
 * @param {string} name @param {object} [question]
 * @returns {Promise<any>} The answer, with any `bytes` of a picture or a file.
 */
export async function ask(name, question = {}) {
  const body = JSON.stringify({ example: state.example, ...question });
  const response = await fetch(name, { method: "POST", body }).catch(() => null);
  // A server that was started again has another token.
  const isOffline = !response || response.status === 403;
  if (isOffline !== state.isOffline) update({ isOffline });
  if (!response || isOffline) throw new Error("The designer has stopped.");
  if (!response.ok) throw new Error(await response.text());
  const bytes = new Uint8Array(await response.arrayBuffer());
  const end = bytes.indexOf(NEWLINE);
  const answer = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  return answer && { ...answer, bytes: bytes.subarray(end + 1) };
}

/** @param {unknown} error */
export function messageOf(error) {
  const message = error instanceof Error ? error.message : String(error);
  // The name of a file keeps its case.
  return message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

let underWay = 0;

/** @param {number} change */
function count(change) {
  underWay += change;
  document.body.ariaBusy = String(underWay > 0);
}

/** Counts as work under way, and tells of its failure. @param {() => Promise<unknown>} work */
export async function attempt(work) {
  count(1);
  try {
    await work();
  } catch (error) {
    if (!state.isOffline) tell(messageOf(error), true);
  } finally {
    count(-1);
  }
}

/**
 * Calls that come while `work` runs become one more run, so no stale question is ever sent.
 * @param {() => Promise<unknown>} work
 */
export function latest(work) {
  /** @type {Promise<void> | null} */
  let running = null;
  let isWanted = false;
  return () => {
    isWanted = true;
    running ??= attempt(async () => {
      try {
        while (isWanted) {
          isWanted = false;
          await work();
        }
      } finally {
        running = null;
      }
    });
    return running;
  };
}
