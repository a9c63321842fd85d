// The timeline's parts: the trail that led here, the canvas, and the inspector. All follow the address.

// How much is shown on each side of a marked place, in its own lengths.
const MARGINS = { step: 0.1, layer: 0.5, compute: 4, launch: 8, other: 1.5 };

function drawTimeline(block, parent) {
  const lanes = decodedLanes(block.lanes);
  const canvas = element("canvas", { tabIndex: 0, role: "application", ariaLabel: `Timeline. ${KEYS_HELP}` });
  const band = element("div", { className: "dragged", hidden: true });
  const [trail, status] = [element("div", { className: "trail" }), note()];
  const inspector = element("div", { className: "inspector", ariaLive: "polite" });
  let scene;

  const steering = steeringOf(() => scene, block);
  steerByKeys(canvas, steering);
  steerByPointer(canvas, band, steering);
  const controls = element("div", { className: "controls" }, ...steeringButtons(steering));
  const stage = element("div", { className: "stage" }, canvas, band);
  const node = element("div", { className: "timeline" }, element("div", {}, controls, stage, status), inspector);
  status.classList.add("timeline-status");
  parent.append(trail, node, note(KEYS_HELP));

  watch(node, ["mark", "stop"], () => {
    trail.replaceChildren(...trailParts());
    inspector.replaceChildren(...inspection(lanes, parsedMark(lanes, field("mark")), block.is_selection));
  });
  watch(node, ["mark", "view"], () => {
    const mark = parsedMark(lanes, field("mark"));
    scene = sceneOf(lanes, Math.max(stage.clientWidth, 1), wantedView(block, mark), mark);
    paint(canvas, scene);
    status.textContent = statusOf(scene);
  });
}

function wantedView({ range, extent }, mark) {
  const [from, to] = field("view").split("_").map(Number);
  if (Number.isSafeInteger(from) && Number.isSafeInteger(to) && from < to) return viewWithin([from, to], extent);
  if (!mark) return range;
  const [start, end] = mark.time;
  const margin = (end - start) * (MARGINS[mark.span?.lane.role] ?? MARGINS.other) || (range[1] - range[0]) / 200;
  return viewWithin([Math.max(start - margin, extent[0]), Math.min(end + margin, extent[1])], extent);
}

// The finding that led here, what this place has to do with it, and its other places.
function trailParts() {
  const [id, index] = field("stop").split("_");
  if (!TRAILS.has(id)) return [];
  const { text, stops } = TRAILS.get(id);
  const [stop, links] = [stops[Number(index)], trailLinks(id, chosenDevice().label)];
  const isThere = stop?.mark === field("mark") && stop.device === chosenDevice().label;
  if (isThere) links.children[Number(index)].ariaCurrent = "true";
  const caption = element("p", {}, stop?.caption ?? "");
  caption.style.visibility = isThere ? "" : "hidden"; // It keeps its room, or a click would move the canvas.
  return [element("p", { className: "detail" }, text), caption, links];
}

function statusOf({ lanes, view }) {
  const sentences = [`In view: ${view.map(FORMATS.instant).join(" to ")}.`];
  const binned = new Set(lanes.filter((lane) => !isStored(lane, view)).map((lane) => lane.label));
  if (binned.size) {
    sentences.push(
      `Too many spans to store: ${[...binned].join(", ")}. Away from the places that links lead to, these are pale`,
      "bins, as high as they are busy. For all spans of a time, make a report with --start-ms and --end-ms.",
    );
  }
  return sentences.join(" ");
}
