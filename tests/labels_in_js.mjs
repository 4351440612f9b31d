// Prints the index and the label of each token that transformers.js finds in an entity, for the texts on standard input.
import { readFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { env, pipeline } from "@huggingface/transformers";

env.allowRemoteModels = false;
env.localModelPath = dirname(process.argv[2]);
const tagger = await pipeline("token-classification", basename(process.argv[2]), { dtype: "fp32" });
const found = [];
for (const text of JSON.parse(readFileSync(0, "utf-8"))) found.push((await tagger(text)).map((one) => [one.index, one.entity]));
console.log(JSON.stringify(found));
