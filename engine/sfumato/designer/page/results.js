/** @file Keeping the picture, the probe, the survey and the score in step with the last valid text. */

import { ask, attempt, latest, messageOf } from "./api.js";
import { painted } from "./colours.js";
import { ruleNumber, showsNumbers, state, update } from "./state.js";

const REST_MS = 160;
const OVERVIEW_PIXELS = 300_000;
const GAPS = -1;
let isMoving = false;
/** Whether the picture came with a drag, and so is newer than any that was asked for apart. */
let isDragged = false;
let turn = 0;

export function question() {
  const { goodText, image, box, output, over, at, firing } = state;
  const rule = firing === "gaps" ? GAPS : firing && ruleNumber(...firing);
  return {
    text: goodText,
    image,
    box,
    output,
    over,
    at: [...at],
    rule,
    numbers: showsNumbers(),
    draft: state.draftPixels,
  };
}

/** What must be unchanged for an answer to be worth showing. */
const subject = () => `${state.example} ${state.image} ${showsNumbers()}`;

/**
 * @param {string} name
 * @param {() => object | null} details Of the question; null if there is nothing to ask.
 * @param {(answer: any, text: string) => void} take
 * @param {(message: string) => void} fail
 */
function kept(name, details, take, fail) {
  return latest(async () => {
    const [about, more, text] = [subject(), details(), state.goodText];
    if (!more) return;
    try {
      const answer = await ask(name, { ...question(), ...more });
      if (about === subject()) take(answer, text);
    } catch (error) {
      if (about === subject() && !state.isOffline) fail(messageOf(error));
    }
  });
}

const original = kept(
  "original",
  () =>
    showsNumbers() ? null : { box: state.overview && state.box, draft: state.overview ? 0 : OVERVIEW_PIXELS },
  (frame) => update(state.overview ? { original: painted(frame) } : { overview: painted(frame) }),
  (trouble) => update({ trouble }),
);
const result = kept(
  "result",
  () => state.model && { draft: isMoving ? state.draftPixels : 0 },
  (frame, text) => (text === state.goodText || !isDragged) && update({ result: painted(frame), trouble: "" }),
  (trouble) => update({ trouble }),
);
export const probe = kept(
  "probe",
  () => (state.model && (showsNumbers() || state.pixel) ? { pixel: state.pixel ?? [0, 0] } : null),
  (probe) => update({ probe }),
  () => update({ probe: null }),
);
const survey = kept(
  "survey",
  () => state.model && { numbers: false },
  (survey) => update({ survey }),
  (trouble) => update({ survey: null, trouble }),
);
const score = kept(
  "score",
  () => state.model && { numbers: false },
  (score) => update({ score, firstScore: state.firstScore ?? score?.value ?? null, scoreTrouble: "" }),
  (scoreTrouble) => update({ score: null, scoreTrouble }),
);

/** @type {Set<() => Promise<void>>} */
const atRest = new Set();

/**
 * A draft at once, and the finer work when nothing has changed for a moment.
 * @param {typeof result[]} later @param {import("./types.js").Frame} [draft] If it has come already.
 */
function refresh(later, draft) {
  const own = ++turn;
  isMoving = true;
  isDragged = Boolean(draft);
  for (const work of later) atRest.add(work);
  const drafted = draft ? update({ result: painted(draft), trouble: "" }) : result();
  attempt(async () => {
    await drafted;
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    if (own !== turn) return;
    isMoving = false;
    if (!showsNumbers()) result();
    for (const work of atRest) work();
    atRest.clear();
  });
}

/** A drag is on its way, which the work at rest would only hold up. */
export function putOffRest() {
  turn++;
}

/** @param {import("./types.js").Frame} [draft] */
export function rulesChanged(draft) {
  refresh([survey, score], draft);
  probe();
}

/** @param {Partial<typeof state>} changes To what is shown of the same rules and image. */
export function look(changes) {
  update(changes);
  refresh("box" in changes ? [original] : "output" in changes ? [score] : []);
  if ("at" in changes || "output" in changes) probe();
}

/** @param {Partial<typeof state>} changes To the image, or between the image and the surface. */
export function turnTo(changes) {
  const frames = { overview: null, original: null, result: null, box: null, zoom: null };
  const scores = "image" in changes ? { score: null, firstScore: null, survey: null } : {};
  update({ ...frames, ...scores, pixel: null, probe: null, trouble: "", ...changes });
  original();
  refresh([original, survey, score]);
  probe();
}
