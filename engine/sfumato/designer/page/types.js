/** @file The shapes of what the server says. */

/**
 * @typedef {Record<string, string | undefined>} Settings
 * @typedef {{name: string, text: string, line: number | null}} Term
 * @typedef {{kind: "inputs" | "outputs", name: string, line: number, words: boolean, range: string[],
 *   settings: Settings, terms: Term[]}} Variable
 * @typedef {{place: number, text: string, weight: string, on: boolean, line: number}} Rule
 * @typedef {{path: (string | number)[], settings: Settings, rules: Rule[]}} Block
 * @typedef {{variables: Variable[], blocks: Block[], settings: Settings, detector: Settings,
 *   constants: [string, string][]}} Outline The file as it is written, valid or not.
 *
 * @typedef {{index: number, x: number, y: number, sign: number}} Handle
 * @typedef {{name: string, role: string, value: number}} Parameter
 * @typedef {{name: string, curve: number[][] | null, parameters: Parameter[], handles: Handle[]}} DrawnTerm
 * @typedef {{name: string, extent: number[], x: number[], terms: DrawnTerm[]}} Drawing
 * @typedef {{mode: "pixels" | "objects" | "numbers", drawings: Drawing[], given: string[], features: string[],
 *   defuzzifiers: [string, string][]}} Model What the engine makes of a valid file.
 * @typedef {{message: string, line: number | null}} Fault
 *
 * @typedef {{name: string, ends: number[]}} Axis
 * @typedef {{kind: "picture" | "scale" | "classes" | "outlines", width: number, height: number, box: number[],
 *   size: number[], ends?: number[], legend?: string[], counts?: number[], axes?: Axis[],
 *   line?: (number | null)[], bytes: Uint8Array, bitmap: OffscreenCanvas}} Frame
 * @typedef {{name: string, ends: number[], counts: number[]}} Histogram
 * @typedef {{columns: string[], rows: (number | string | null)[][], count: number}} Table
 * @typedef {{peaks: number[], gaps: number, histograms: Histogram[], table?: Table}} Survey
 * @typedef {[string, ...number[]]} Degree A term's name, and its degree or the two ends of that.
 * @typedef {{name: string, value: number | string | null, degrees: Degree[],
 *   set?: {x: number[], curve: number[][]} | null}} Reading
 * @typedef {{title?: string, result?: string, features?: [string, string, number, number][], inputs: Reading[],
 *   outputs: Reading[], strengths: number[][]}} Probe
 * @typedef {{name: string, value: number | null, falls?: boolean}} Score
 *
 * @typedef {{id: string, title: string, summary: string}} Example
 * @typedef {{identity: string, file: {name: string, canSave: boolean, text: string | null} | null,
 *   table: string | null, examples: Example[], words: Record<string, string[]>}} Session
 * @typedef {{image: number, name: string, label: number, radius: number, points: number[][]}} Stroke
 * @typedef {{theirs: string, merged: string | null, lines: string[]}} Clash
 * @typedef {{do: string} & Record<string, unknown>} Edit
 */

export {};
