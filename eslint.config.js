import js from "@eslint/js";

// These modules have no types, and are not checked. Every other one is, and begins with @ts-check.
const UNTYPED = `
  alarm api curve curve-editor curve-plot dialog dom events format frame headline live main
  panels parts picture plot power recorder tile token trends watch widths
`;

export default [
  { ignores: UNTYPED.match(/\S+/g).map((name) => `host-daemon/sxmctl/dashboard/${name}.js`) },
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc finds those, and knows the browser's names
      eqeqeq: "error",
      "no-shadow": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: build elements with html().",
        })),
      ],
    },
  },
];
