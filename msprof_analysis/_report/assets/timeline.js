// The timeline. After each zoom, a lane is drawn span by span if few are in view, and else as shaded bins.

const MOST_DRAWN_SPANS = 4000;
const MOST_SPANS_IN_LANE = 1500;
const DRAWN_BINS = 600;
const LANE_FILL = 0.72;

function drawTimeline({ range, lanes: stored }, parent) {
  const lanes = stored.map((lane, place) => ({ ...lane, ...(lane.durations && decoded(lane)), place }));
  const time = axisFor(largest(range), "ns");
  const status = note();
  status.classList.add("timeline-status");

  function traces(view) {
    let room = MOST_DRAWN_SPANS;
    const crowded = [];
    const drawn = lanes.map((lane) => {
      if (!lane.durations) return binTrace(lane, mergedBins(lane, range[0], view), time);
      const rows = rowsIn(lane, view);
      if (rows.length <= Math.min(room, MOST_SPANS_IN_LANE)) {
        room -= rows.length;
        return spanTrace(lane, rows, view, time);
      }
      crowded.push(lane);
      return binTrace(lane, binnedSpans(lane, rows, view), time);
    });
    status.textContent = explanation(lanes, crowded);
    return drawn;
  }

  parent.append(status);
  const node = plot(parent, traces(range), {
    height: 60 + 30 * lanes.length,
    barmode: "overlay",
    showlegend: false,
    xaxis: { ...time.axis, range: range.map(time.scale), zeroline: false, showgrid: true },
    yaxis: {
      range: [lanes.length - 0.5, -0.5],
      tickvals: lanes.map((lane) => lane.place),
      ticktext: lanes.map((lane) => plain(lane.label)),
      ...{ fixedrange: true, automargin: true, showgrid: false, zeroline: false, ticks: "" },
    },
  });
  node.classList.add("timeline");
  node.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis"))) return;
    Plotly.react(node, traces(node.layout.xaxis.range.map((edge) => edge * time.factor)), node.layout);
  });
}

function explanation(lanes, crowded) {
  const labels = (some) => some.map((lane) => lane.label).join(", ");
  const binned = lanes.filter((lane) => !lane.durations);
  const sentences = ["Drag to zoom, double-click to reset."];
  if (!crowded.length && !binned.length) sentences.push("Each bar is one span; hover for its name.");
  if (crowded.length) {
    sentences.push(`Shaded by the share of time busy until you zoom in to single spans: ${labels(crowded)}.`);
  }
  if (binned.length) {
    const width = FORMATS.ns(binned[0].bin_ns);
    sentences.push(`Too many spans to store, so shaded by the share busy in bins of ${width}: ${labels(binned)}.`);
  }
  return sentences.join(" ");
}

function decoded({ start_deltas }) {
  let start = 0;
  return { starts: start_deltas.map((delta) => (start += delta)) };
}

function rowsIn({ starts, durations }, [from, to]) {
  const rows = [];
  for (let row = 0; row < starts.length && starts[row] <= to; row++) {
    if (starts[row] + durations[row] >= from) rows.push(row);
  }
  return rows;
}

// Spans that overlap count once.
function binnedSpans({ starts, durations }, rows, [from, to]) {
  const width = (to - from) / DRAWN_BINS;
  const shares = new Array(DRAWN_BINS).fill(0);
  let reached = 0;
  for (const row of rows) {
    const start = Math.max(reached, (starts[row] - from) / width);
    const end = Math.min(DRAWN_BINS, (starts[row] + durations[row] - from) / width);
    for (let bin = Math.floor(start); start < end && bin < end; bin++) {
      shares[bin] += Math.min(end, bin + 1) - Math.max(start, bin);
    }
    reached = Math.max(reached, end);
  }
  return { from, width, shares };
}

// The stored bins that are in view, merged until they are few enough to draw.
function mergedBins({ bin_ns, busy_permille }, origin, [from, to]) {
  const first = Math.min(Math.max(0, Math.floor((from - origin) / bin_ns)), busy_permille.length - 1);
  const stop = Math.max(first + 1, Math.min(busy_permille.length, Math.ceil((to - origin) / bin_ns)));
  const merged = Math.ceil((stop - first) / DRAWN_BINS);
  const shares = [];
  for (let bin = first; bin < stop; bin += merged) {
    shares.push(busy_permille.slice(bin, bin + merged).reduce((sum, busy) => sum + busy, 0) / merged / 1000);
  }
  return { from: origin + first * bin_ns, width: merged * bin_ns, shares };
}

function binTrace({ role, place }, { from, width, shares }, time) {
  return {
    type: "heatmap",
    x: [...shares.keys(), shares.length].map((edge) => time.scale(from + edge * width)),
    y: [place - LANE_FILL / 2, place + LANE_FILL / 2],
    z: [shares.map((share) => share || null)],
    zmin: 0,
    zmax: 1,
    colorscale: [[0, lighter(COLOURS[role], 0.88)], [1, COLOURS[role]]],
    showscale: false,
    hoverongaps: false,
    hoverinfo: "text",
    text: [shares.map((share) => hoverText(`busy for ${FORMATS.share(share)} of ${FORMATS.ns(width)}`))],
  };
}

function spanTrace({ role, place, starts, durations, names, name_codes }, rows, [from, to], time) {
  const name = (row) => names[name_codes[row]];
  // Cut to the view, so that the name and the hover label of a long span stay in it.
  const left = (row) => Math.max(starts[row], from);
  const length = (row) => Math.min(starts[row] + durations[row], to) - left(row);
  const letters = (row) => Math.floor((120 * length(row)) / (to - from));
  const shades = [COLOURS[role], lighter(COLOURS[role], 0.22)]; // So that neighbours can be told apart.
  return {
    type: "bar",
    orientation: "h",
    base: rows.map((row) => time.scale(left(row))),
    x: rows.map((row) => time.scale(length(row))),
    y: rows.map(() => place),
    width: LANE_FILL,
    marker: { color: rows.map((row) => shades[row % 2]), line: { width: 0 } },
    text: rows.map((row) => (letters(row) < 6 ? "" : plain(shortened(name(row), letters(row))))),
    textposition: "inside",
    insidetextanchor: "middle",
    textangle: 0,
    textfont: { color: "white", size: 11 },
    hoverinfo: "text",
    hovertext: rows.map((row) =>
      hoverText(shortened(name(row), 100), `${FORMATS.ns(durations[row])}, from ${FORMATS.count(starts[row])} ns`),
    ),
  };
}

function lighter(colour, amount) {
  const channels = colour.match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return `rgb(${channels.map((value) => Math.round(value + (255 - value) * amount))})`;
}
