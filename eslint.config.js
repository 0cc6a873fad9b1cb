import js from "@eslint/js";
import globals from "globals";

export default [
  // Only site/, templates/ and tests/js/ hold our scripts. archiver/ links to the first two.
  { ignores: ["*/", "!site/", "!templates/", "!tests/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-eval": "error",
      "no-implied-eval": "error",
      // The site matches control characters on purpose, in order to show them.
      "no-control-regex": "off",
    },
  },
  { files: ["site/**", "templates/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: globals.nodeBuiltin } },
];
