// The report's scripts share one scope, so they are checked as the page has them: joined in the order of scripts.json.

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import js from "@eslint/js";
import globals from "globals";

const ASSETS = "msprof_analysis/_report/assets";

function scriptsOf(list) {
  const [folder, names] = [dirname(list), JSON.parse(readFileSync(list, "utf8"))];
  const unlisted = readdirSync(folder).filter((name) => name.endsWith(".js") && !names.includes(name));
  if (unlisted.length) throw new Error(`${list} lacks ${unlisted.join(", ")}`);
  return names.map((name) => ({ name, lines: readFileSync(join(folder, name), "utf8").split("\n") }));
}

// With the script and the line that it is about.
function placed(message, scripts) {
  let line = message.line;
  for (const { name, lines } of scripts) {
    if (line <= lines.length) return { ...message, line, message: `${name}:${line}: ${message.message}` };
    line -= lines.length;
  }
  return message;
}

const joined = {
  preprocess: (_, list) => [{ filename: "page.js", text: scriptsOf(list).flatMap(({ lines }) => lines).join("\n") }],
  postprocess: ([messages], list) => messages.map((message) => placed(message, scriptsOf(list))),
};

export default [
  { ignores: [".venv*/", "build/", "dist/", `${ASSETS}/*.js`] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  { files: [`${ASSETS}/scripts.json`], processor: joined },
  {
    files: [`${ASSETS}/scripts.json/*.js`],
    languageOptions: { sourceType: "script", globals: { ...globals.browser, Plotly: "readonly" } },
    rules: {
      "no-eval": "error",
      // Text from a capture must never be read as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
