// The roofline. Both axes are logarithmic, so the memory's roof is a straight slope.

const TERA = 1e12;
const WIDEST_MARKER = 34;

function drawRoofline({ bytes_per_s, roofs, points }, parent) {
  const ridges = bytes_per_s ? roofs.map((roof) => roof.flops_per_s / bytes_per_s) : [];
  const across = [...points.map((point) => point.flops_per_byte), ...ridges];
  const upward = [...points, ...roofs].map((own) => own.flops_per_s / TERA);
  const [left, right] = [Math.min(...across) / 3, Math.max(...across) * 3];
  const colour = (roof) => LINE_COLOURS.at(roofs.findIndex(({ name }) => name === roof));

  const lines = roofs.map(({ name, flops_per_s }, index) => {
    const x = bytes_per_s ? [left, ridges[index], right] : [left, right];
    return {
      type: "scatter",
      mode: "lines",
      meta: { entry: `${name}: ${FORMATS.flops(flops_per_s)}` },
      x,
      y: x.map((own) => Math.min(flops_per_s, own * (bytes_per_s ?? Infinity)) / TERA),
      line: { color: colour(name), width: 1.5 },
      hoverinfo: "skip",
    };
  });
  const longest = largest(points.map((point) => point.total_ns));
  const markers = {
    type: "scatter",
    mode: "markers",
    x: points.map((point) => point.flops_per_byte),
    y: points.map((point) => point.flops_per_s / TERA),
    marker: {
      size: points.map((point) => Math.max(WIDEST_MARKER * Math.sqrt(point.total_ns / longest), 5)),
      color: points.map((point) => colour(point.roof)),
      opacity: 0.6,
      line: { color: "white", width: 1 },
    },
    hoverinfo: "text",
    hovertext: points.map(rooflineHover),
  };
  const axis = (title, least, most) => {
    const range = [least, most].map(Math.log10);
    const dtick = range[1] - range[0] > parent.clientWidth / 250 ? 1 : "D2"; // "D2" is 1, 2 and 5 of each decade.
    return { ...GRID, type: "log", title: { text: title }, range, dtick, tickformat: ",~g" };
  };
  const slope = ridges.length ? ` (slope: ${FORMATS.count(bytes_per_s / 1e9)} GB/s)` : "";
  plot(parent, [...lines, markers], {
    height: 380,
    xaxis: axis(`FLOPs per byte${slope}`, left, right),
    yaxis: axis("TFLOP/s", Math.min(...upward) / 2, Math.max(...upward) * 1.6),
  });
}

function rooflineHover({ type, shapes, roof, count, total_ns, flops_per_s, peak_share }) {
  const share = peak_share === null ? "" : `, ${FORMATS.share(peak_share)} of the ${roof} peak`;
  const calls = `${FORMATS.count(count)} ${count === 1 ? "call" : "calls"}, ${FORMATS.ns(total_ns)}`;
  return hoverText(type, shortened(shapes, 80), calls, `${FORMATS.flops(flops_per_s)}${share}`);
}
