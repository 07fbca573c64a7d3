// The first output of a model on onnxruntime-web, from inputs as JSON.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const session = await ort.InferenceSession.create(readFileSync(process.argv[1]));
const given = Object.entries(JSON.parse(readFileSync(0, "utf8")));
const feeds = Object.fromEntries(given.map(([name, parts]) => [name, new ort.Tensor(...parts)]));
const { data, dims } = (await session.run(feeds))[session.outputNames[0]];
console.log(JSON.stringify([Array.from(data), dims]));
