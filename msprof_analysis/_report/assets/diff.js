// The plots of `diff`.

const CHANGE_COLOURS = { longer: "#b8485f", shorter: "#2f917f", noise: COLOURS.free };

// From one step time to the other. Each change begins where the one above it ends.
function drawWaterfall({ first, changes, last }, parent) {
  const whole = ({ label, ns }) => ({ label, ns, base: 0, colour: COLOURS.step, figure: FORMATS.ns(ns) });
  let reached = first.ns;
  const parts = changes.map(({ label, ns, is_noise }) => {
    const colour = CHANGE_COLOURS[is_noise ? "noise" : ns > 0 ? "longer" : "shorter"];
    const figure = `${ns > 0 ? "+" : ""}${FORMATS.ns(ns)}${is_noise ? ", noise" : ""}`;
    reached += ns;
    return { label, ns, base: reached - ns, colour, figure };
  });
  const bars = [whole(first), ...parts, whole(last)];
  const ends = bars.map(({ base, ns }) => Math.max(base, base + ns));
  const time = axisFor(largest(ends), "ns");
  const places = bars.map((_, place) => place);
  const trace = {
    type: "bar",
    orientation: "h",
    y: places,
    x: bars.map(({ ns }) => time.scale(ns)),
    base: bars.map(({ base }) => time.scale(base)),
    // The outline keeps a change visible that is far smaller than the step.
    marker: { color: bars.map((bar) => bar.colour), line: { color: bars.map((bar) => bar.colour), width: 1 } },
    hoverinfo: "text",
    hovertext: bars.map(({ label, figure }) => hoverText(label, figure)),
  };
  plot(parent, [trace], {
    ...lyingBars(bars.map(({ label }) => label), parent),
    xaxis: { ...time.axis, range: [0, time.scale(1.2 * largest(ends))] },
    annotations: bars.map(({ figure }, place) => ({
      ...{ text: figure, x: time.scale(ends[place]), y: place },
      ...{ xanchor: "left", xshift: 4, showarrow: false },
    })),
  });
}

// The variants side by side at each size, with their quartiles. Each size has its own scale.
function drawVariants({ cells }, parent) {
  const distinct = (name) => [...new Set(cells.map((cell) => cell[name]))];
  const variants = distinct("variant");
  const panels = distinct("size").map((size) => [size, element("div", {}, element("h3", {}, size))]);
  parent.append(element("div", { className: "grid" }, ...panels.map(([, panel]) => panel)));
  for (const [size, panel] of panels) {
    const own = cells.filter((cell) => cell.size === size);
    const time = axisFor(largest(own.map((cell) => cell.step_ns)), "ns");
    const apart = (name) => own.map((cell) => time.scale(Math.abs((cell[name] ?? cell.step_ns) - cell.step_ns)));
    const places = own.map((_, place) => place);
    const trace = {
      type: "bar",
      orientation: "h",
      y: places,
      x: own.map((cell) => time.scale(cell.step_ns)),
      error_x: { array: apart("high_ns"), arrayminus: apart("low_ns"), color: "#1c2530", thickness: 1 },
      marker: { color: own.map((cell) => LINE_COLOURS[variants.indexOf(cell.variant) % LINE_COLOURS.length]) },
      hoverinfo: "text",
      hovertext: own.map((cell) => hoverText(cell.variant, FORMATS.ns(cell.step_ns))),
    };
    plot(panel, [trace], { ...lyingBars(own.map((cell) => cell.variant), panel), xaxis: time.axis });
  }
}
