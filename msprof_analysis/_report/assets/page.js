// Draws the contents. Each block appends itself to a parent that is in the document, so plots know their width.

const RESIZE_DELAY_MS = 150;
const DRAW = {
  note: ({ text }, parent) => parent.append(note(text)),
  advice: drawAdvice,
  findings: drawFindings,
  problems: drawProblems,
  tabs: drawTabs,
  grid: drawGrid,
  table: drawTable,
  tree: drawTree,
  bars: drawBars,
  heat_map: drawHeatMap,
  lines: drawLines,
  timeline: drawTimeline,
  waterfall: drawWaterfall,
  variants: drawVariants,
  roofline: drawRoofline,
  no_details: drawNoDetails,
};

function drawBlocks(blocks, parent) {
  for (const block of blocks) DRAW[block.kind](block, parent);
}

function drawTabs({ tabs }, parent) {
  const [name, panel] = [`${parent.closest("section").id}.tab`, element("div")];
  const buttons = tabs.map(({ title }) => element("button", { onclick: () => go({ [name]: title }) }, title));
  parent.append(element("div", { className: "tabs" }, ...buttons), panel);
  watch(panel, [name], () => {
    const chosen = tabs.find(({ title }) => title === field(name)) ?? tabs[0];
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", tabs[index] === chosen));
    redraw(panel, () => drawBlocks(chosen.blocks, panel));
  });
}

function drawGrid({ blocks }, parent) {
  const cells = blocks.map(() => element("div"));
  parent.append(element("div", { className: "grid" }, ...cells));
  blocks.forEach((block, index) => drawBlocks([block], cells[index]));
}

function drawNoDetails({ label, options }, parent) {
  const rows = ["devices", "steps"]
    .filter((section) => hasSection({ section }))
    .map((section) => link(toRows(section, { device: label }), `Its time in the table of ${section}`));
  parent.append(
    element("p", {}, "This report has only the totals of this device. For its timeline and its kernels, run:"),
    element("pre", {}, `msprof-analyze report PATH ${options} -o other.html`),
    element("p", { className: "links" }, ...rows),
  );
}

// The parent keeps its height meanwhile, or the page would scroll.
function redraw(parent, draw) {
  parent.style.minHeight = `${parent.offsetHeight}px`;
  parent.querySelectorAll(".plot").forEach(dropPlot);
  parent.replaceChildren();
  draw();
  parent.style.minHeight = "";
}

// `part` is "run" or "device".
function drawSections(part, sections, subtitle) {
  const [parent, links] = [`${part}-sections`, `${part}-links`].map((id) => document.getElementById(id));
  links.replaceChildren(...sections.map(({ title }) => link({ section: sectionId(title) }, title)));
  redraw(parent, () => {
    for (const { title, blocks } of sections) {
      const heading = element("h2", {}, title, element("small", {}, subtitle));
      const section = element("section", { id: sectionId(title), tabIndex: -1 }, heading);
      parent.append(section);
      drawBlocks(blocks, section);
    }
  });
}

function drawDevice() {
  const device = chosenDevice();
  if (!device) return;
  const sections = device.sections ?? [{ title: "No details", blocks: [{ kind: "no_details", ...device }] }];
  document.getElementById("device").value = device.label;
  drawSections("device", sections, device.label);
}

function fillSelector({ devices, other_devices = [] }) {
  const selector = document.getElementById("device");
  const options = (some) => some.map(({ label }) => element("option", { value: label }, label));
  selector.append(...options(devices));
  if (other_devices.length) selector.append(element("optgroup", { label: "Totals only" }, ...options(other_devices)));
  selector.hidden = selector.length < 2;
  selector.onchange = () => {
    // The same time stays marked, so that ranks can be compared.
    const time = parsedMark([], field("mark"))?.time;
    go({ device: selector.value, mark: time && markOfTime(time) });
  };
}

// Labels are laid out for the width that they are drawn at.
function redrawOnResize() {
  let [width, pending] = [innerWidth, undefined];
  const redrawAll = () => {
    if (width === innerWidth) return;
    width = innerWidth;
    drawSections("run", CONTENTS.sections, "");
    drawDevice();
  };
  addEventListener("resize", () => {
    clearTimeout(pending);
    pending = setTimeout(redrawAll, RESIZE_DELAY_MS);
  });
}

function drawPage({ subtitle, facts, version, sections, devices_cut = "" }) {
  document.getElementById("facts").textContent = [facts, subtitle].filter(Boolean).join(" · ");
  document.getElementById("footer").textContent = `Made by msprof-analysis ${version}.`;
  drawSections("run", sections, "");
  document.getElementById("device-sections").before(note(devices_cut));
  fillSelector(CONTENTS);
  watch(document.body, ["device"], drawDevice);
  history.scrollRestoration = "manual";
  addEventListener("popstate", onHistory);
  redrawOnResize();
  showSection();
}

drawPage(CONTENTS);
