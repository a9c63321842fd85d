// Bars, heat maps and lines, and what every plot shares.

const COLOURS = {
  compute: "#2f6db5",
  communication: "#e08a2e",
  waiting: "#b8485f",
  free: "#c5ccd6",
  step: "#66758a",
  stream: "#2f917f",
};
const LINE_COLOURS = ["#2f6db5", "#e08a2e", "#2f917f", "#b8485f", "#7d62b0", "#66758a"];
const GRID = { gridcolor: "#edf0f3", zerolinecolor: "#d5dae1", automargin: true, ticks: "" };
const MOST_LYING_BARS = 16;
const LONGEST_LABEL = 80;
const LONGEST_TICK = 28;

// A plot takes long to draw, so it waits until it is nearly on the screen.
const undrawn = new Map();
const nearScreen = new IntersectionObserver(
  (changes) => changes.filter((own) => own.isIntersecting).forEach(({ target }) => undrawn.get(target)?.()),
  { rootMargin: "300px" },
);
addEventListener("beforeprint", () => undrawn.forEach((draw) => draw()));

// Not before it is needed, since it takes longer than the rest of the page. The policy knows it by its hash.
function startPlotly() {
  if (!window.Plotly) document.head.append(element("script", {}, document.getElementById("plotly").textContent));
}

function dropPlot(node) {
  nearScreen.unobserve(node);
  if (!undrawn.delete(node)) Plotly.purge(node);
}

function plot(parent, traces, layout, onClick) {
  const node = element("div", { className: "plot" });
  node.style.height = `${layout.height}px`;
  parent.append(legend(node, traces), node);
  const shared = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5d6978" },
    margin: { l: 10, r: 10, t: 8, b: 28, pad: 4 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#c9d0d9", font: { color: "#1c2530" }, align: "left" },
  };
  // Plotly's buttons are invisible until the pointer comes, but the Tab key would stop on them.
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };
  undrawn.set(node, () => {
    undrawn.delete(node);
    startPlotly();
    Plotly.newPlot(node, traces, { ...shared, ...layout }, config);
    if (onClick) node.on("plotly_click", onClick);
  });
  nearScreen.observe(node);
}

// Of the traces whose `meta` names an entry. Plotly's own legend covers the plot when it wraps.
function legend(node, traces) {
  const names = [...new Set(traces.map((trace) => trace.meta?.entry).filter(Boolean))];
  const items = names.map((name) => {
    const own = [...traces.keys()].filter((index) => traces[index].meta?.entry === name);
    const { line, marker, meta } = traces[own[0]];
    const swatch = element("i");
    swatch.style.background = line?.color ?? marker.color;
    if (!meta.canHide || names.length < 2) return element("span", {}, swatch, name);
    const button = element("button", { ariaPressed: true }, swatch, name);
    button.onclick = () => {
      button.ariaPressed = button.ariaPressed !== "true";
      undrawn.get(node)?.();
      Plotly.restyle(node, { visible: button.ariaPressed === "true" }, own);
    };
    return button;
  });
  return element("div", { className: "legend" }, ...items);
}

// The axis and the height for bars that lie. A label wraps, so that it leaves the bars half of the width.
function lyingBars(labels, parent) {
  const letters = Math.max(Math.floor(parent.clientWidth / 17), 8);
  const line = new RegExp(`.{1,${letters}}(?:$|(?<=[ _/]))|.{${letters}}`, "gsu");
  const wrapped = labels.map((label) => shortened(label, LONGEST_LABEL).match(line) ?? []);
  const ticks = { tickvals: [...labels.keys()], ticktext: wrapped.map((lines) => hoverText(...lines)) };
  return {
    height: 44 + labels.length * (12 + 15 * Math.max(1, ...wrapped.map((lines) => lines.length))),
    bargap: 0.3,
    yaxis: { ...ticks, automargin: true, autorange: "reversed", fixedrange: true, zeroline: false, showgrid: false },
  };
}

// As many of the labels as fit side by side.
function spacedTicks(whole, width) {
  const labels = whole.map((label) => label.replace(/^(rank \d+) device \d+$/, "$1"));
  const longest = Math.min(largest(labels.map((label) => label.length)), LONGEST_TICK);
  const every = Math.ceil(labels.length / Math.max(Math.floor((width - 80) / (7 * longest + 12)), 1));
  const tickvals = [...labels.keys()].filter((place) => place % every === 0);
  const ticktext = tickvals.map((place) => plain(shortened(labels[place], LONGEST_TICK)));
  return { tickvals, ticktext, tickangle: 0, automargin: true, zeroline: false, showgrid: false, ticks: "" };
}

function hoverText(...lines) {
  return lines.map(plain).join("<br>");
}

function largest(values) {
  return values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
}

// An axis in a unit that suits `reach`, and the function that brings values into that unit.
function axisFor(reach, unit) {
  const units = { ns: TIME_UNITS, bytes: SIZE_UNITS, rate: SIZE_UNITS }[unit];
  const { factor, name } = units ? unitFor(reach, units) : { factor: 1, name: "" };
  const ticksuffix = ` ${name}${unit === "rate" ? "/s" : ""}`;
  return { factor, scale: (value) => value / factor, axis: { ...GRID, ticksuffix, exponentformat: "none" } };
}

// The parts of some times, stacked. A few bars lie, and many stand. `longest` is given if they are means.
function drawBars({ ticks, labels, parts, longest, colours = ["compute", "communication", "free"] }, parent) {
  const totals = labels.map((_, bar) => parts.reduce((sum, part) => sum + part.values[bar], 0));
  const time = axisFor(largest(longest ?? totals), "ns");
  const lying = labels.length <= MOST_LYING_BARS;
  const [along, across] = lying ? ["x", "y"] : ["y", "x"];
  const traceOf = (values, entry, describe) => ({
    meta: { entry },
    [along]: values.map(time.scale),
    [across]: [...labels.keys()],
    hoverinfo: "text",
    hovertext: values.map((value, bar) => hoverText(labels[bar], `${entry}: ${describe(value, bar)}`)),
  });
  const traces = parts.map(({ name, values }, part) => ({
    ...traceOf(values, name, (value, bar) => `${FORMATS.ns(value)}, ${FORMATS.share(value / (totals[bar] || 1))}`),
    ...{ type: "bar", orientation: lying ? "h" : "v", marker: { color: COLOURS[colours[part]] } },
  }));
  if (longest) {
    const marker = { color: "#1c2530", size: lying ? 6 : 3, symbol: "diamond" };
    traces.push({ ...traceOf(longest, "Longest", FORMATS.ns), type: "scatter", mode: "markers", marker });
  }
  // Gaps between thin bars would fall on some pixels and not on others, and look like a pattern.
  const standing = { height: 260, bargap: parent.clientWidth > 12 * labels.length ? 0.1 : 0 };
  plot(parent, traces, {
    barmode: "stack",
    ...(lying ? lyingBars(ticks, parent) : { ...standing, xaxis: spacedTicks(ticks, parent.clientWidth) }),
    [`${along}axis`]: { ...time.axis, fixedrange: !lying, rangemode: "tozero" },
  });
}

// Times above and below zero. A cell without one is null.
function drawHeatMap({ rows, columns, reach, values }, parent) {
  const time = axisFor(reach, "ns");
  const firsts = (labels) => labels.map((label) => label.split(" to ")[0]);
  const named = [...rows.keys()].filter((place) => place % Math.ceil(rows.length / MOST_LYING_BARS) === 0);
  const { height, yaxis } = lyingBars(named.map((place) => firsts(rows)[place]), parent);
  const signed = (value) => `${value > 0 ? "+" : ""}${FORMATS.ns(value)}`;
  const trace = {
    type: "heatmap",
    z: values.map((row) => row.map((value) => (value === null ? null : time.scale(value)))),
    zmin: time.scale(-reach),
    zmax: time.scale(reach),
    colorscale: [[0, COLOURS.compute], [0.5, "#f1f3f6"], [1, "#b8485f"]],
    colorbar: { ticksuffix: time.axis.ticksuffix, thickness: 12, outlinewidth: 0 },
    hoverongaps: false,
    hoverinfo: "text",
    text: values.map((row, y) => row.map((value, x) => hoverText(rows[y], columns[x], signed(value)))),
  };
  plot(parent, [trace], {
    height: Math.max(height, 140),
    xaxis: spacedTicks(firsts(columns), parent.clientWidth - 120),
    yaxis: { ...yaxis, tickvals: named, ticks: "", fixedrange: false },
  });
}

function drawLines({ title, unit, holds, lines, cut }, parent) {
  const height = axisFor(largest(lines.map((line) => largest(line.values))), unit);
  const groups = lines.map((line) => line.group);
  const traces = lines.map(({ group, name, instants, values }) => ({
    type: "scatter",
    mode: values.length < 30 ? "lines+markers" : "lines",
    meta: { entry: group, canHide: true },
    x: instants.map((instant) => instant / 1e6),
    y: values.map(height.scale),
    marker: { size: 4 },
    opacity: values.length > 1000 ? 0.6 : 1, // A dense line is an area, which must not hide the others.
    line: {
      color: LINE_COLOURS[[...new Set(groups)].indexOf(group) % LINE_COLOURS.length],
      shape: holds ? "hv" : "linear",
      width: 1.3,
    },
    hoverinfo: "text",
    hovertext: values.map((value, point) =>
      hoverText(`${name} ${group}`.trim(), `${FORMATS[unit](value)} at ${FORMATS.instant(instants[point])}`),
    ),
  }));
  if (title) parent.append(element("h3", {}, title));
  const yaxis = { ...height.axis, rangemode: "tozero", fixedrange: true };
  if (unit === "count" && lines.every((line) => largest(line.values) < 6)) yaxis.dtick = 1;
  const xaxis = { ...GRID, ticksuffix: " ms", exponentformat: "none", zeroline: false };
  plot(parent, traces, { height: 220, xaxis, yaxis }, ({ points: [{ curveNumber, pointIndex }] }) => {
    const instant = lines[curveNumber].instants[pointIndex];
    const changes = { section: "timeline", mark: markOfTime([instant, instant]), view: "", stop: "" };
    if (hasSection(changes)) go(changes);
  });
  if (cut) parent.append(note(cut));
}
