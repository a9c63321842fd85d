// Paints the timeline on a canvas. What is narrower than a pixel shades that pixel by how busy it is.

const ROW_HEIGHT = 16;
const LANE_GAP = 3;
const AXIS_HEIGHT = 22;
const GROUP_HEIGHT = 20;
const LABEL_WIDTH = 104;
const NARROW_CANVAS = 520; // Below this, a lane's label stands above it.
const LABEL_HEIGHT = 13;
const TICK_DISTANCE = 90;
const FEWEST_LETTERS = 8;
const MARK_COLOUR = "#d4145a";

// Where everything lies for this width, view and mark. Each band is a lane on the canvas.
function sceneOf(lanes, width, view, mark) {
  const isNarrow = width < NARROW_CANVAS;
  const left = isNarrow ? 0 : LABEL_WIDTH;
  let bottom = AXIS_HEIGHT;
  const bands = lanes.map((lane, index) => {
    const beginsGroup = lane.group !== lanes[index - 1]?.group;
    const rows = Math.min(lane.rows, lane.depth);
    const top = bottom + (beginsGroup ? GROUP_HEIGHT : 0) + (isNarrow ? LABEL_HEIGHT : 0);
    bottom = top + rows * ROW_HEIGHT + LANE_GAP;
    return { lane, top, rows, beginsGroup, skipped: skippedLevels(lane, rows, view, mark) };
  });
  const scale = (width - left) / (view[1] - view[0]);
  const xOf = (instant) => left + (instant - view[0]) * scale;
  const instantAt = (x) => view[0] + (x - left) / scale;
  return { lanes, bands, view, mark, width, height: bottom, left, isNarrow, xOf, instantAt };
}

// The outer calls of a deep stack say little, so they make room for those within.
function skippedLevels(lane, rows, view, mark) {
  if (!lane.nests) return 0;
  const around = mark?.span?.lane === lane ? lane.levels[mark.span.row] : spansAround(lane, mark?.time ?? view).length;
  return Math.max(0, Math.min(around - 1, lane.depth - rows));
}

// The row of its band in which a span is drawn, or -1.
function rowInBand({ lane, rows, skipped }, row) {
  const level = lane.levels[row] - skipped;
  return !lane.nests ? Math.min(level, rows - 1) : level >= 0 && level < rows ? level : -1;
}

function paint(canvas, scene) {
  const { width, height, left, bands } = scene;
  Object.assign(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  const font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.font = font;
  paintAxis(pen, scene);
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, width - left, height);
  pen.clip();
  if (scene.mark) paintMarkedTime(pen, scene);
  for (const band of bands) paintLane(pen, scene, band);
  if (scene.mark) paintMarkedSpan(pen, scene);
  pen.restore();
  for (const band of bands) paintLabels(pen, scene, band, font);
}

function paintAxis(pen, { view: [from, to], width, height, left, xOf }) {
  const least = Math.max(((to - from) * TICK_DISTANCE) / (width - left), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((own) => own >= least);
  const decimals = Math.max(0, 6 - Math.floor(Math.log10(step)));
  for (let tick = Math.ceil(from / step) * step; tick <= to; tick += step) {
    const [x, text] = [Math.round(xOf(tick)), `${(tick / 1e6).toFixed(decimals)} ms`];
    pen.fillStyle = "#e2e6eb";
    pen.fillRect(x, 4, 1, height);
    pen.fillStyle = "#5d6978";
    if (x + 4 + pen.measureText(text).width <= width) pen.fillText(text, x + 4, 10);
  }
}

function paintLabels(pen, { isNarrow }, { lane, top, beginsGroup }, font) {
  const above = top - (isNarrow ? LABEL_HEIGHT : 0);
  pen.font = font;
  pen.fillStyle = "#5d6978";
  pen.fillText(lane.label, isNarrow ? 0 : 6, above + (isNarrow ? 6 : ROW_HEIGHT / 2));
  pen.font = `bold ${font}`;
  pen.fillStyle = "#1c2530";
  if (beginsGroup) pen.fillText(lane.group, 0, above - 8);
}

function paintLane(pen, scene, band) {
  const { view, width, left, xOf, instantAt } = scene;
  const { lane, top, rows } = band;
  const pixel = (x) => [instantAt(x), instantAt(x + 1)];
  const shades = Array.from({ length: rows }, () => new Float32Array(width));
  pen.fillStyle = lane.colour;
  // Bins are as high as they are busy, so that they cannot be taken for spans.
  pen.globalAlpha = 0.4;
  for (let x = left; lane.windows && x < width; x++) {
    const share = isStored(lane, pixel(x)) ? 0 : binnedShare(lane, pixel(x));
    if (share > 0) pen.fillRect(x, top + rows * ROW_HEIGHT - 1, 1, -Math.max(1, share * (rows * ROW_HEIGHT - 1)));
  }
  for (const row of rowsIn(lane, view)) {
    const level = rowInBand(band, row);
    const [start, end] = [Math.max(xOf(lane.starts[row]), left), Math.min(xOf(lane.ends[row]), width)];
    if (level < 0) continue;
    if (end - start >= 2) paintSpan(pen, { lane, row }, start, end, top + level * ROW_HEIGHT);
    else {
      for (let x = Math.floor(start); x === Math.floor(start) || x < end; x++) {
        shades[level][x] += Math.max(overlap([start, end], [x, x + 1]), 1e-6);
      }
    }
  }
  pen.fillStyle = lane.colour;
  shades.forEach((shares, level) =>
    shares.forEach((share, x) => {
      if (!share || !isStored(lane, pixel(x))) return;
      pen.globalAlpha = 0.3 + 0.7 * Math.min(share, 1);
      pen.fillRect(x, top + level * ROW_HEIGHT, 1, ROW_HEIGHT - 1);
    }),
  );
  pen.globalAlpha = 1;
}

function paintSpan(pen, span, start, end, top) {
  pen.globalAlpha = span.row % 2 ? 0.85 : 1; // So that neighbours can be told apart.
  pen.fillStyle = span.lane.colour;
  pen.fillRect(start, top, end - start - (end - start > 6 ? 0.5 : 0), ROW_HEIGHT - 1);
  const room = end - start - 6;
  if (room < 16) return;
  const name = nameOf(span);
  const letters = Math.floor((name.length * room) / pen.measureText(name).width);
  if (letters < Math.min(name.length, FEWEST_LETTERS)) return;
  pen.globalAlpha = 1;
  pen.fillStyle = "white";
  pen.fillText(shortened(name, letters < name.length ? letters - 1 : letters), start + 3, top + ROW_HEIGHT / 2, room);
}

function paintMarkedTime(pen, { mark, width, height, xOf }) {
  const [start, end] = mark.time.map((instant) => Math.min(Math.max(xOf(instant), -2), width + 2));
  pen.fillStyle = "#fff3c4";
  pen.fillRect(start, AXIS_HEIGHT, end - start, height);
  pen.fillStyle = "#e0b400";
  for (const x of [start - 1, end]) pen.fillRect(x, AXIS_HEIGHT, 1, height);
}

// With a line from its operator, over its launch, to it. For a gap, that of the work that ends it.
function paintMarkedSpan(pen, scene) {
  const { lanes, mark, width, xOf } = scene;
  const topOf = ({ lane, row }) => {
    const band = scene.bands.find((own) => own.lane === lane);
    return band.top + Math.max(rowInBand(band, row), 0) * ROW_HEIGHT;
  };
  Object.assign(pen, { strokeStyle: MARK_COLOUR, lineWidth: 2 });
  if (mark.span) {
    const [start, end] = mark.time.map((instant) => Math.min(Math.max(xOf(instant), -4), width + 4));
    pen.strokeRect(start - 1, topOf(mark.span) - 1, end - start + 2, ROW_HEIGHT + 1);
  }
  const work = mark.span ?? nextWork(lanes, mark.time[1]);
  if (!work || (!mark.span && timeOf(work)[0] !== mark.time[1])) return;
  pen.lineWidth = 1;
  pen.beginPath();
  for (const span of [originOf(lanes, work, "operators"), originOf(lanes, work, "launches"), work]) {
    if (span) pen.lineTo(xOf(timeOf(span)[0]), topOf(span) + ROW_HEIGHT / 2);
  }
  pen.stroke();
}

function bandAt({ bands }, y) {
  return bands.find(({ top, rows }) => top <= y && y < top + rows * ROW_HEIGHT + LANE_GAP);
}

// The span under the pointer, or within two pixels of it.
function spanAt(scene, x, y) {
  const band = bandAt(scene, y);
  if (!band || x < scene.left) return undefined;
  const { lane } = band;
  const [level, instant] = [Math.min(Math.floor((y - band.top) / ROW_HEIGHT), band.rows - 1), scene.instantAt(x)];
  const distance = (row) => Math.max(lane.starts[row] - instant, instant - lane.ends[row], 0);
  const near = rowsIn(lane, [x - 2, x + 2].map(scene.instantAt)).filter((row) => rowInBand(band, row) === level);
  return near.length ? { lane, row: near.reduce((a, b) => (distance(b) < distance(a) ? b : a)) } : undefined;
}
