/* scripts/lint sets NODE_PATH to where scripts/setup put the packages of package.json. */
const {configs} = require("@eslint/js");

const MARKUP = "Names from a trace must stay text: build elements with dom.js.";

module.exports = [configs.recommended, {
    rules: {
        "no-undef": "off", // tsc knows the browser's names
        "eqeqeq": "error",
        "no-eval": "error",
        "no-new-func": "error",
        "no-var": "error",
        "prefer-const": "error",
        "max-len": ["error", 120],
        "no-restricted-properties": ["error",
            ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({property, message: MARKUP}))],
    },
}];
