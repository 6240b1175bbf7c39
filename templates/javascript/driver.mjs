// Scores rows for `boost verify`: a JSON array of rows in, and a line for each row out.
import { readFileSync } from "node:fs";
import * as model from "./model.mjs";

function answer(row) {
  try {
    if (!model.LABELS) return model.predict(row);
    return [model.LABELS.indexOf(model.predict(row)), ...model.predictProba(row).values()].join(" ");
  } catch (error) {
    return `! ${error.message.replace(/\s+/g, " ")}`;
  }
}

console.log(JSON.parse(readFileSync(0, "utf8")).map(answer).join("\n"));
