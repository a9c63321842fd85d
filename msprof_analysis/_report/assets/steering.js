// The mouse, the keys and the buttons of the timeline. They only change the address, which the timeline follows.

const SHORTEST_VIEW_NS = 10;
const LEAST_DRAG = 5;
const KEYS_HELP =
  "Drag to zoom, Shift-drag to pan, click to mark, double-click for all. " +
  "Keys: arrows move the mark, Enter zooms to it, W and S zoom, A and D pan, Home shows all, Esc unmarks.";

// Moved, and cut if it must be, to lie within the extent.
function viewWithin([from, to], [first, last]) {
  const length = Math.min(Math.max(Math.round(to - from), SHORTEST_VIEW_NS), last - first);
  const start = Math.min(Math.max(Math.round((from + to - length) / 2), first), last - length);
  return [start, start + length];
}

// `current` gives the scene that is on the canvas.
function steeringOf(current, { range, extent }) {
  const show = (view, changes) => amend({ view: viewWithin(view, extent).join("_"), ...changes });
  const zoom = (factor, around) => {
    const { view, mark } = current();
    const middle = ([from, to]) => (from + to) / 2;
    const isInView = mark && view[0] <= middle(mark.time) && middle(mark.time) <= view[1];
    const fixed = around ?? middle(isInView ? mark.time : view);
    show(view.map((edge) => fixed + (edge - fixed) * factor));
  };
  const pan = (share) => show(current().view.map((edge, _, [from, to]) => edge + share * (to - from)));
  const markSpan = (span) => {
    if (!span) return;
    const [[from, to], [start, end]] = [current().view, timeOf(span)];
    const shift = end < from || start > to ? start - (from + to) / 2 : 0;
    show([from + shift, to + shift], { mark: markOf(span) });
  };
  return { current, show, zoom, pan, markSpan, showAll: () => show(range) };
}

function steeringButtons({ zoom, pan, showAll }) {
  const actions = {
    "Zoom in": () => zoom(1 / 3),
    "Zoom out": () => zoom(3),
    Earlier: () => pan(-0.5),
    Later: () => pan(0.5),
    All: showAll,
  };
  return Object.entries(actions).map(([title, onclick]) => element("button", { onclick }, title));
}

function steerByKeys(canvas, { current, show, zoom, pan, markSpan, showAll }) {
  const actions = new Map([
    ...["w", "+", "="].map((key) => [key, () => zoom(1 / 2)]),
    ...["s", "-"].map((key) => [key, () => zoom(2)]),
    ["a", () => pan(-0.25)],
    ["d", () => pan(0.25)],
    ["home", showAll],
    ["enter", () => current().mark && amend({ view: "" })],
    ["escape", () => show(current().view, { mark: "" })],
    ["arrowleft", () => markSpan(spanBeside(current(), -1))],
    ["arrowright", () => markSpan(spanBeside(current(), 1))],
    ["arrowup", () => markSpan(spanAcross(current(), -1))],
    ["arrowdown", () => markSpan(spanAcross(current(), 1))],
  ]);
  canvas.onkeydown = (event) => {
    const action = actions.get(event.key.toLowerCase());
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}

function mainLane({ lanes }) {
  return lanes.find(({ role }) => role === "compute") ?? lanes[0];
}

// The previous or the next of its lane and level. Without a marked span, a kernel at the mark or in the view.
function spanBeside(scene, way) {
  const { span, time } = scene.mark ?? { time: [...scene.view].reverse() };
  const lane = span?.lane ?? mainLane(scene);
  let row = span ? span.row + way : countBelow(lane.starts, time[way > 0 ? 1 : 0]) - (way < 0);
  while (span && lane.nests && lane.levels[row] > lane.levels[span.row]) row += way;
  return row in lane.starts ? { lane, row } : undefined;
}

// The nearest in time on the next level, or in the next lane, that has a span in view.
function spanAcross(scene, way) {
  const { lanes, view, mark } = scene;
  const [from, to] = mark?.time ?? view;
  const start = mark?.span?.lane ?? mainLane(scene);
  for (let index = lanes.indexOf(start); index in lanes; index += way) {
    const lane = lanes[index];
    let rows = rowsIn(lane, view);
    if (lane === mark?.span?.lane) {
      const level = lane.levels[mark.span.row] + way;
      rows = rowsIn(lane, mark.time).filter((row) => lane.nests && lane.levels[row] === level);
    } else if (lane.nests) rows = rows.filter((row) => lane.levels[row] === 0);
    const closeness = (row) => Math.min(lane.ends[row], to) - Math.max(lane.starts[row], from);
    if (rows.length) return { lane, row: rows.reduce((a, b) => (closeness(b) > closeness(a) ? b : a)) };
  }
  return undefined;
}

// `band` shows the time that is being dragged over.
function steerByPointer(canvas, band, { current, show, zoom, markSpan, showAll }) {
  let drag = null;
  const endDrag = () => {
    drag = null;
    band.hidden = true;
  };
  canvas.onpointerdown = ({ button, offsetX, shiftKey, pointerId }) => {
    if (button) return;
    drag = { x: offsetX, pans: shiftKey, scene: current() };
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    if (!drag) canvas.title = tooltipAt(current(), x, y);
    else if (drag.pans) {
      const { view, instantAt } = drag.scene;
      show(view.map((edge) => edge + instantAt(drag.x) - instantAt(x)));
    } else {
      band.hidden = Math.abs(x - drag.x) < LEAST_DRAG;
      Object.assign(band.style, { left: `${Math.min(x, drag.x)}px`, width: `${Math.abs(x - drag.x)}px` });
    }
  };
  canvas.onpointerup = ({ offsetX: x, offsetY: y }) => {
    const scene = current();
    if (drag && !drag.pans) {
      const [span, gap] = [spanAt(scene, x, y), gapAt(scene, x, y)];
      if (Math.abs(x - drag.x) >= LEAST_DRAG) show([Math.min(x, drag.x), Math.max(x, drag.x)].map(scene.instantAt));
      else if (span) markSpan(span);
      else show(scene.view, { mark: gap && markOfTime(gap) });
    }
    endDrag();
  };
  canvas.onpointercancel = endDrag;
  canvas.ondblclick = showAll;
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 0.8 : 1.25, current().instantAt(event.offsetX));
  };
}

// The time between the spans to the left and to the right of the pointer.
function gapAt(scene, x, y) {
  const [lane, instant] = [bandAt(scene, y)?.lane, scene.instantAt(x)];
  const next = lane && x >= scene.left ? countBelow(lane.starts, instant) : 0;
  const gap = next > 0 && next < lane.starts.length && [lane.reach[next - 1], lane.starts[next]];
  return gap && gap[0] < instant && isStored(lane, gap) ? gap : undefined;
}

function tooltipAt(scene, x, y) {
  const span = spanAt(scene, x, y);
  if (!span) return "";
  const [start, end] = timeOf(span);
  return `${nameOf(span)}\n${FORMATS.ns(end - start)}, from ${FORMATS.instant(start)}`;
}
