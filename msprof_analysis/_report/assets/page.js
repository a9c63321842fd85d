// Draws the contents. Each block appends itself to a parent that is in the document, so plots know their width.

const DRAW = {
  note: ({ text }, parent) => parent.append(note(text)),
  advice: drawAdvice,
  findings: drawFindings,
  problems: drawProblems,
  tabs: drawTabs,
  grid: drawGrid,
  table: drawTable,
  bars: drawBars,
  heat_map: drawHeatMap,
  lines: drawLines,
  timeline: drawTimeline,
  waterfall: drawWaterfall,
  variants: drawVariants,
  roofline: drawRoofline,
};

function drawBlocks(blocks, parent) {
  for (const block of blocks) DRAW[block.kind](block, parent);
}

function drawAdvice({ headline, items, facts, notes }, parent) {
  const detail = (name, text) => (text ? [element("p", { className: "detail" }, `${name}: ${text}`)] : []);
  parent.append(element("p", { className: "headline" }, headline));
  for (const { title, text, place, fix, risk } of items) {
    const parts = [element("p", {}, text), ...detail("Where", place), element("pre", {}, fix), ...detail("Risk", risk)];
    parent.append(element("div", { className: "advice" }, element("h3", {}, title), ...parts));
  }
  parent.append(element("ul", { className: "replayed" }, ...facts.map((line) => element("li", {}, line))));
  parent.append(...notes.map((text) => note(text)));
}

function drawFindings({ items }, parent) {
  const findings = items.map(({ text, evidence }) =>
    element("div", { className: "finding" }, ...[text, ...evidence].map((line) => element("p", {}, line))),
  );
  parent.append(element("div", {}, ...findings));
}

function drawProblems({ items }, parent) {
  for (const { severity, text, places } of items) {
    const badge = element("span", { className: `severity is-${severity}` }, severity);
    const message = element("span", {}, text, element("small", {}, places));
    parent.append(element("div", { className: "problem" }, badge, message));
  }
}

function drawTabs({ tabs }, parent) {
  const panel = element("div");
  const buttons = tabs.map(({ title }, index) => element("button", { onclick: () => show(index) }, title));

  function show(chosen) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    clear(panel);
    drawBlocks(tabs[chosen].blocks, panel);
  }

  parent.append(element("div", { className: "tabs" }, ...buttons), panel);
  show(0);
}

function drawGrid({ blocks }, parent) {
  const cells = blocks.map(() => element("div"));
  parent.append(element("div", { className: "grid" }, ...cells));
  blocks.forEach((block, index) => drawBlocks([block], cells[index]));
}

function clear(parent) {
  parent.querySelectorAll(".plot").forEach((node) => Plotly.purge(node));
  parent.replaceChildren();
}

// `part` is "run" or "device".
function drawSections(part, sections, subtitle) {
  const [parent, links] = [`${part}-sections`, `${part}-links`].map((id) => document.getElementById(id));
  const scrolled = scrollY;
  clear(parent);
  clear(links);
  for (const { title, blocks } of sections) {
    const id = title.toLowerCase().replaceAll(" ", "-");
    const section = element("section", { id }, element("h2", {}, title, element("small", {}, subtitle)));
    parent.append(section);
    links.append(element("a", { href: `#${id}` }, title));
    drawBlocks(blocks, section);
  }
  scrollTo(0, scrolled);
}

function drawPage({ facts, version, sections, devices, devices_cut }) {
  document.getElementById("facts").textContent = facts;
  document.getElementById("footer").textContent = `Made by msprof-analysis ${version}.`;
  drawSections("run", sections, "");
  if (!devices.length) return;
  document.getElementById("device-sections").before(note(devices_cut));
  const choice = document.getElementById("device");
  choice.append(...devices.map(({ label, is_default }) => element("option", { selected: is_default }, label)));
  choice.hidden = devices.length === 1;
  choice.onchange = () => {
    const { sections, label } = devices[choice.selectedIndex];
    drawSections("device", sections, label);
  };
  choice.onchange();
}

addEventListener("resize", () => document.querySelectorAll(".scroller").forEach(fit));
drawPage(JSON.parse(document.getElementById("contents").textContent));
