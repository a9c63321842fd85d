// The data of the timeline, and searches in it. A span is `{ lane, row }`, and a time is `[from, to]` in ns.

// `rows` is how many levels are drawn. In a lane that nests, the levels are those of calls within calls.
const ROLES = {
  step: { colour: COLOURS.step, rows: 1 },
  layer: { colour: "#7d62b0", rows: 1 },
  compute: { colour: COLOURS.compute, rows: 3 },
  communication: { colour: "#c9751a", rows: 3 },
  stream: { colour: COLOURS.stream, rows: 1 },
  launch: { colour: "#b8485f", rows: 1, isOnHost: true },
  call: { colour: "#8a6d3b", rows: 2, isOnHost: true, nests: true },
  queue: { colour: "#5f7f8f", rows: 1, isOnHost: true },
  operator: { colour: "#4f8a3c", rows: 3, isOnHost: true, nests: true },
  python: { colour: "#6a6fb0", rows: 4, isOnHost: true, nests: true },
};
const MOST_LEVELS = 200;

function accumulated(deltas = []) {
  let sum = 0;
  return deltas.map((delta) => (sum += delta));
}

function decodedLanes(stored) {
  let count = 0;
  return stored.map((lane) => {
    const starts = accumulated(lane.start_deltas);
    const ends = starts.map((start, row) => start + lane.durations[row]);
    let latest = -Infinity;
    return {
      ...lane,
      ...ROLES[lane.role],
      ...levelsOf(starts, ends),
      starts,
      ends,
      reach: ends.map((end) => (latest = Math.max(latest, end))),
      first: (count += starts.length) - starts.length,
      launches: accumulated(lane.launch_deltas),
      operators: accumulated(lane.operator_deltas),
      busyBefore: lane.windows && [0, ...accumulated(lane.busy_permille)],
    };
  });
}

// Each span lies on the first level that is free.
function levelsOf(starts, ends) {
  const [levels, freeAt] = [new Uint8Array(starts.length), []];
  for (const row of [...starts.keys()].sort((a, b) => starts[a] - starts[b] || ends[b] - ends[a])) {
    let level = 0;
    while (level < MOST_LEVELS && freeAt[level] > starts[row]) level++;
    levels[row] = level;
    freeAt[level] = ends[row];
  }
  return { levels, depth: Math.max(freeAt.length, 1) };
}

// How many of the sorted values are less than this one.
function countBelow(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function rowsIn({ starts, ends, reach }, [from, to]) {
  const rows = [];
  for (let row = countBelow(reach, from); row < starts.length && starts[row] <= to; row++) {
    if (ends[row] >= from) rows.push(row);
  }
  return rows;
}

function nameOf({ lane, row }) {
  return lane.names[lane.name_codes[row]];
}

function timeOf({ lane, row }) {
  return [lane.starts[row], lane.ends[row]];
}

function overlap([start, end], [from, to]) {
  return Math.max(0, Math.min(end, to) - Math.max(start, from));
}

// Whether all spans of that time are stored. The edges of the windows alternate between start and end.
function isStored({ windows, bins_from, bin_ns, busy_permille }, [from, to]) {
  if (!windows || to <= bins_from || from >= bins_from + bin_ns * busy_permille.length) return true;
  const edge = countBelow(windows, from + 0.5);
  return edge % 2 === 1 && to <= windows[edge];
}

function binnedShare({ bins_from, bin_ns, busyBefore }, [from, to]) {
  const before = (instant) => {
    const place = Math.min(Math.max((instant - bins_from) / bin_ns, 0), busyBefore.length - 1);
    const bin = Math.min(Math.floor(place), busyBefore.length - 2);
    return busyBefore[bin] + (place - bin) * (busyBefore[bin + 1] - busyBefore[bin]);
  };
  return ((before(to) - before(from)) * bin_ns) / 1000 / (to - from);
}

// Spans that overlap count once.
function busyShare(lane, time) {
  let [reached, busy] = [time[0], 0];
  for (const row of rowsIn(lane, time)) {
    busy += overlap(timeOf({ lane, row }), [reached, time[1]]);
    reached = Math.max(reached, lane.ends[row]);
  }
  return busy / (time[1] - time[0]);
}

// The spans that last for all of that time, the outermost first.
function spansAround(lane, [from, to]) {
  const rows = rowsIn(lane, [from, from]).filter((row) => lane.ends[row] >= to);
  return rows.sort((a, b) => lane.levels[a] - lane.levels[b]).map((row) => ({ lane, row }));
}

// `kind` is "launches" or "operators", whose numbers run through the stored spans of all lanes.
function originOf(lanes, { lane, row }, kind) {
  const number = lane[kind][row] ?? -1;
  const own = lanes.findLast(({ first }) => first <= number);
  return own && { lane: own, row: number - own.first };
}

// The kernels and collectives whose launch or operator lies within a span of the host.
function launchedWithin(lanes, span) {
  const [from, to] = timeOf(span);
  const isWithin = (own) => own?.lane.group === span.lane.group && from <= timeOf(own)[0] && timeOf(own)[1] <= to;
  return lanes
    .flatMap((lane) => lane.launches.map((_, row) => ({ lane, row })))
    .filter((own) => ["launches", "operators"].some((kind) => isWithin(originOf(lanes, own, kind))));
}

// The first kernel or collective that starts then or later, if no other can have been left out before it.
function nextWork(lanes, instant) {
  const work = lanes.filter(({ role }) => role === "compute" || role === "communication");
  const [next] = work
    .map((lane) => ({ lane, row: countBelow(lane.starts, instant) }))
    .filter(({ lane, row }) => row < lane.starts.length)
    .sort((a, b) => timeOf(a)[0] - timeOf(b)[0]);
  return next && work.every((lane) => isStored(lane, [instant, timeOf(next)[0]])) ? next : undefined;
}

// A mark in the address is LANE_START_END, and then which of several spans with these times it is. See links.py.
function markOf(span) {
  const [start, end] = timeOf(span);
  const twin = rowsAt(span.lane, start, end).indexOf(span.row);
  return [span.lane.id, start, end, ...(twin ? [twin] : [])].join("_");
}

function markOfTime(time) {
  return ["time", ...time].join("_");
}

function rowsAt(lane, start, end) {
  return rowsIn(lane, [start, start]).filter((row) => lane.starts[row] === start && lane.ends[row] === end);
}

// Its time, and its span if it has one. Null if it is no mark.
function parsedMark(lanes, mark) {
  const [id, ...numbers] = mark.split("_");
  const [start, end, twin = 0] = numbers.map(Number);
  if (!Number.isSafeInteger(start) || !Number.isSafeInteger(end) || start > end) return null;
  const isMeant = (lane) => (id === "any" ? !["step", "layer"].includes(lane.role) : lane.id === id);
  const spans = lanes.filter(isMeant).flatMap((lane) => rowsAt(lane, start, end).map((row) => ({ lane, row })));
  return { time: [start, end], span: spans[twin] };
}
