// Bars, heat maps and lines, and what every plot shares.

const COLOURS = { compute: "#2f6db5", communication: "#e08a2e", free: "#c5ccd6", step: "#66758a", stream: "#2f917f" };
const LINE_COLOURS = ["#2f6db5", "#e08a2e", "#2f917f", "#b8485f", "#7d62b0", "#66758a"];
const GRID = { gridcolor: "#edf0f3", zerolinecolor: "#d5dae1", automargin: true, ticks: "" };
const MOST_LYING_BARS = 16;

function plot(parent, traces, layout) {
  const node = element("div", { className: "plot" });
  node.style.height = `${layout.height}px`;
  parent.append(node);
  const shared = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5d6978" },
    margin: { l: 10, r: 10, t: 28, b: 28, pad: 4 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#c9d0d9", font: { color: "#1c2530" }, align: "left" },
  };
  // The buttons are named, since some of plotly's own would upload the plot.
  const modeBarButtons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]];
  const config = { modeBarButtons, displaylogo: false, responsive: true, showTips: false, doubleClick: "reset" };
  Plotly.newPlot(node, traces, { ...shared, ...layout }, config);
  return node;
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

// Compute, exposed communication and free time, stacked. A few bars lie, and many stand.
function drawBars({ ticks, labels, parts }, parent) {
  const totals = labels.map((_, bar) => parts.reduce((sum, part) => sum + part.values[bar], 0));
  const time = axisFor(largest(totals), "ns");
  const lying = labels.length <= MOST_LYING_BARS;
  const [along, across] = lying ? ["x", "y"] : ["y", "x"];
  const places = labels.map((_, bar) => bar);
  const traces = parts.map(({ name, values }, part) => ({
    type: "bar",
    name: plain(name),
    orientation: lying ? "h" : "v",
    [along]: values.map(time.scale),
    [across]: places,
    marker: { color: [COLOURS.compute, COLOURS.communication, COLOURS.free][part] },
    hoverinfo: "text",
    hovertext: values.map((value, bar) =>
      hoverText(labels[bar], `${name}: ${FORMATS.ns(value)}, ${FORMATS.share(value / (totals[bar] || 1))}`),
    ),
  }));
  const tickvals = places.filter((bar) => lying || bar % Math.ceil(places.length / 8) === 0);
  const ticktext = tickvals.map((bar) => plain(shortened(ticks[bar], 40)));
  plot(parent, traces, {
    barmode: "stack",
    bargap: lying ? 0.3 : 0.1,
    height: lying ? 64 + 28 * labels.length : 280,
    [`${along}axis`]: { ...time.axis, fixedrange: !lying },
    [`${across}axis`]: {
      ...{ tickvals, ticktext, automargin: true, zeroline: false, showgrid: false },
      ...(lying && { autorange: "reversed", fixedrange: true }),
    },
  });
}

// Times above and below zero. A cell without one is null.
function drawHeatMap({ rows, columns, reach, values }, parent) {
  const time = axisFor(reach, "ns");
  const labelled = (labels, most) => {
    const tickvals = labels.map((_, place) => place).filter((place) => place % Math.ceil(labels.length / most) === 0);
    const ticktext = tickvals.map((place) => plain(shortened(labels[place].split(" to ")[0], 40)));
    return { tickvals, ticktext, automargin: true, zeroline: false, showgrid: false, ticks: "" };
  };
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
    height: Math.min(100 + 20 * rows.length, 570),
    xaxis: labelled(columns, 8),
    yaxis: { ...labelled(rows, 16), autorange: "reversed" },
  });
}

function drawLines({ title, unit, holds, lines, cut }, parent) {
  const time = axisFor(largest(lines.map((line) => largest(line.instants))), "ns");
  const height = axisFor(largest(lines.map((line) => largest(line.values))), unit);
  const groups = lines.map((line) => line.group);
  const traces = lines.map(({ group, name, instants, values }, index) => ({
    type: "scatter",
    mode: values.length < 30 ? "lines+markers" : "lines",
    name: plain(group),
    legendgroup: String(groups.indexOf(group)),
    showlegend: groups.indexOf(group) === index,
    x: instants.map(time.scale),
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
      hoverText(`${name} ${group}`.trim(), `${FORMATS[unit](value)} at ${FORMATS.ns(instants[point])}`),
    ),
  }));
  if (title) parent.append(element("h3", {}, title));
  const yaxis = { ...height.axis, rangemode: "tozero", fixedrange: true };
  if (unit === "count" && lines.every((line) => largest(line.values) < 6)) yaxis.dtick = 1;
  plot(parent, traces, { height: 240, showlegend: true, xaxis: time.axis, yaxis });
  if (cut) parent.append(note(cut));
}
