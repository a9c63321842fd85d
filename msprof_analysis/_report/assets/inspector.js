// What is known of the marked place: what launched it or what it launches, and what runs meanwhile.

const MOST_LISTED = 3;
const LEAST_LISTED_SHARE = 0.02;

function inspection(lanes, mark, isSelection) {
  if (!mark) return [note("Mark a span to see what launched it, or a gap between kernels to see what the host did.")];
  const { span, time } = mark;
  const [start, end] = time;
  const when = `${start < end ? `${FORMATS.ns(end - start)}, from` : "at"} ${FORMATS.instant(start)}`;
  const [title, kind] = span ? [nameOf(span), `${span.lane.label}: `] : ["The marked time", ""];
  const head = [element("h3", {}, title), note(kind, when)];
  if (span?.lane.isOnHost) return [...head, ...callersOf(span), ...launchesOf(lanes, span)];
  if (span?.lane.role === "compute") return [...head, ...originsOf(lanes, span), tablesOf(span)];
  const next = !span && nextWork(lanes, end);
  return [
    ...head,
    ...(span ? originsOf(lanes, span) : []),
    ...(start < end ? meanwhile(lanes, mark, isSelection) : []),
    ...(next ? entries("Next kernel or collective", [[spanLink(next), launchTime(lanes, next)]]) : []),
  ];
}

function spanLink(span) {
  return link({ section: "timeline", mark: markOf(span), stop: field("stop") }, nameOf(span));
}

// Each item is a name or a link, and a remark.
function entries(title, items) {
  const lines = items.map(([name, remark = ""]) => element("li", {}, name, " ", element("small", {}, remark)));
  return items.length ? [element("h4", {}, title), element("ul", {}, ...lines)] : [];
}

function launchTime(lanes, span) {
  const launch = originOf(lanes, span, "launches");
  const lead = launch && timeOf(span)[0] - timeOf(launch)[0];
  return !launch ? "" : `launched ${FORMATS.ns(Math.abs(lead))} ${lead < 0 ? "after" : "before"} it starts`;
}

function originsOf(lanes, span) {
  const [launch, operator] = ["launches", "operators"].map((kind) => originOf(lanes, span, kind));
  const launched = launch ? entries("Launch", [[spanLink(launch), launchTime(lanes, span)]]) : [];
  if (!operator) return launched;
  const python = lanes.find(({ role, group }) => role === "python" && group === operator.lane.group);
  const frames = python ? spansAround(python, timeOf(operator)) : [];
  const modules = frames.filter((own) => nameOf(own).startsWith("nn.Module: "));
  return [
    ...launched,
    ...entries("Operators", innermost(spansAround(operator.lane, timeOf(operator)))),
    ...entries(modules.length ? "Modules" : "Python", innermost(modules.length ? modules : frames)),
  ];
}

function innermost(spans) {
  return spans.slice(-MOST_LISTED).reverse().map((span) => [spanLink(span)]);
}

function tablesOf(span) {
  const tables = { kernels: "All its calls", launches: "What launches it" };
  const links = Object.entries(tables)
    .filter(([section]) => hasSection({ section }))
    .map(([section, title]) => link(toRows(section, { op_name: nameOf(span) }), title));
  return element("p", { className: "links" }, ...links);
}

function callersOf(span) {
  const outer = spansAround(span.lane, timeOf(span)).filter(({ row }) => row !== span.row);
  return entries("Within", innermost(outer.filter(({ lane, row }) => lane.levels[row] < lane.levels[span.row])));
}

function launchesOf(lanes, span) {
  const work = launchedWithin(lanes, span);
  const length = (own) => own.lane.durations[own.row];
  const longest = work.sort((a, b) => length(b) - length(a)).slice(0, MOST_LISTED);
  const isPartial = lanes.some((lane) => lane.windows);
  const title = `Launches ${isPartial ? "at least " : ""}${FORMATS.count(work.length)}`;
  return entries(title, longest.map((own) => [spanLink(own), FORMATS.ns(length(own))]));
}

function meanwhile(lanes, { time, span }, isSelection) {
  const shareOf = (lane) => (isStored(lane, time) ? busyShare(lane, time) : null);
  const isIdle = lanes.every((lane) => !["compute", "communication"].includes(lane.role) || shareOf(lane) === 0);
  // The streams repeat the kernels, but in a gap they show the copies.
  const silent = ["step", "layer", "launch", "queue", ...(isIdle ? [] : ["stream"])];
  const shown = lanes.filter((lane) => lane !== span?.lane && !silent.includes(lane.role));
  const unstored = shown.filter((lane) => shareOf(lane) === null).map((lane) => lane.label);
  return [
    ...(isIdle ? [note(`No ${isSelection ? "selected " : ""}kernel or collective runs.`)] : []),
    ...shown.filter((lane) => shareOf(lane) >= LEAST_LISTED_SHARE).flatMap((lane) => {
      const thread = lane.isOnHost ? `, ${lane.group.replace("Host thread", "thread")}` : "";
      return entries(`${lane.label}${thread}: ${FORMATS.share(shareOf(lane))}`, largestIn(lane, time));
    }),
    ...(unstored.length ? [note(`Not all spans of this time are stored: ${[...new Set(unstored)].join(", ")}.`)] : []),
  ];
}

// The names with the most time. Of calls that nest: the innermost that lasts half of it, and those right within.
function largestIn(lane, time) {
  const within = (span) => overlap(timeOf(span), time);
  let spans = rowsIn(lane, time).map((row) => ({ lane, row })).filter(within);
  const found = [];
  if (lane.nests) {
    const level = (span) => lane.levels[span.row];
    const outer = spans.filter((span) => 2 * within(span) > time[1] - time[0]).sort((a, b) => level(b) - level(a))[0];
    if (outer) found.push([spanLink(outer), FORMATS.ns(within(outer))]);
    const isRightWithin = (span) => level(span) === level(outer) + 1 && overlap(timeOf(span), timeOf(outer));
    spans = spans.filter((span) => (outer ? isRightWithin(span) : level(span) === 0));
  }
  const byName = new Map();
  for (const span of spans) {
    const { ns, count, longest } = byName.get(nameOf(span)) ?? { ns: 0, count: 0, longest: span };
    const longer = within(span) > within(longest) ? span : longest;
    byName.set(nameOf(span), { ns: ns + within(span), count: count + 1, longest: longer });
  }
  for (const { ns, count, longest } of [...byName.values()].sort((a, b) => b.ns - a.ns)) {
    found.push([spanLink(longest), `${FORMATS.ns(ns)}${count > 1 ? ` in ${FORMATS.count(count)} calls` : ""}`]);
    if (found.length >= MOST_LISTED) break;
  }
  return found;
}
