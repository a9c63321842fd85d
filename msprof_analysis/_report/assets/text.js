// Text for people. Whatever comes from a capture reaches the page through `element` or `plain` only.
"use strict";

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// It wraps between its parts, and not within a number of a shape.
function breakable(text) {
  return element("span", {}, ...text.split(/(?<=[_/;,])/).flatMap((part) => [part, element("wbr")]));
}

function note(...children) {
  return element("p", { className: "note" }, ...children);
}

// Plotly reads tags and entities in every label.
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function shortened(text, width) {
  return text.length <= width ? text : `${text.slice(0, width / 2)}…${text.slice(1 - width / 2)}`;
}

const TIME_UNITS = { step: 1000, names: ["ns", "us", "ms", "s"] };
const SIZE_UNITS = { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB"] };
const FLOP_UNITS = { step: 1000, names: ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"] };

// The largest unit that leaves a digit before the point.
function unitFor(value, { step, names }) {
  let power = 0;
  while (power < names.length - 1 && Math.abs(value) >= 0.9995 * step ** (power + 1)) power++;
  return { factor: step ** power, name: names[power] };
}

// Three digits, as in the terminal.
function scaled(value, units) {
  const { factor, name } = unitFor(value, units);
  const size = Math.abs(value / factor);
  const decimals = factor === 1 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${(value / factor).toFixed(decimals)} ${name}`;
}

const FORMATS = {
  text: String,
  id: String,
  count: (value) => value.toLocaleString("en-US"),
  ns: (value) => (value ? scaled(value, TIME_UNITS) : "0"),
  instant: (value) => `${(value / 1e6).toFixed(3)} ms`, // As --start-ms takes it.
  bytes: (value) => scaled(value, SIZE_UNITS),
  rate: (value) => `${scaled(value, SIZE_UNITS)}/s`,
  flops: (value) => `${scaled(value, FLOP_UNITS)}/s`,
  share: (value) => (value > 0 && value < 0.0005 ? "<0.1%" : `${(100 * value).toFixed(1)}%`),
};
