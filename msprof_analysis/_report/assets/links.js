// Links within the page. Each is a change to the address.

const CONTENTS = JSON.parse(document.getElementById("contents").textContent);
const TRAILS = new Map(Object.entries(CONTENTS.trails ?? {}));

function link(changes, ...children) {
  // What was marked, and in view, is of the place before.
  const all = "mark" in changes || "device" in changes ? { mark: "", view: "", stop: "", ...changes } : changes;
  const node = element("a", { href: `#${addressWith(all)}` }, ...children);
  node.dataset.leadsTo = JSON.stringify(all);
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(all);
  };
  return node;
}

// So that a link that is opened in another tab keeps the device, the tabs and the filters too.
function renewLinks() {
  for (const node of document.querySelectorAll("a[data-leads-to]")) {
    node.href = `#${addressWith(JSON.parse(node.dataset.leadsTo))}`;
  }
}

// For a link from Python, which may be null or name a trail without stops.
function linkOrText(changes, text) {
  const found = changes?.trail ? TRAILS.get(changes.trail)?.stops.length && toStop(changes.trail, 0) : changes;
  return found ? link(found, text) : text;
}

function toStop(id, index) {
  const { device, mark } = TRAILS.get(id).stops[index];
  return { device, section: "timeline", mark, stop: `${id}_${index}` };
}

function toRows(section, cells) {
  const words = Object.entries(cells).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return { section, [`${section}.tab`]: "", [`${section}.filter`]: words.join(" ") };
}

// `known` is the device that the text around the links names already.
function trailLinks(id, known) {
  const { stops = [], tables = {} } = TRAILS.get(id) ?? {};
  const hasOthers = CONTENTS.devices.length + CONTENTS.other_devices?.length > 1;
  const titleOf = ({ title, device }) => (hasOthers && device !== known ? `${title}, on ${device}` : title);
  const links = [
    ...stops.map((stop, index) => link(toStop(id, index), titleOf(stop))),
    ...Object.entries(tables)
      .filter(([, changes]) => hasSection(changes))
      .map(([title, changes]) => link(changes, title)),
  ];
  return element("p", { className: "links" }, ...links);
}

function sectionId(title) {
  return title.toLowerCase().replaceAll(" ", "-");
}

function hasSection({ section, device }) {
  const own = device ? CONTENTS.devices.find(({ label }) => label === device) : chosenDevice();
  return [...CONTENTS.sections, ...(own?.sections ?? [])].some(({ title }) => sectionId(title) === section);
}

function chosenDevice() {
  const all = [...CONTENTS.devices, ...(CONTENTS.other_devices ?? [])];
  return all.find(({ label }) => label === field("device")) ?? all.find((own) => own.is_default) ?? all[0];
}
