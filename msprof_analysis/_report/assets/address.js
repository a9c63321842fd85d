// All that the reader has chosen is in the address, so that Back, a reload and a copied link restore it:
//   device, section               what is shown, and where the page is scrolled to
//   view, mark, stop              of the timeline: the time in view, the marked place, and the trail that led there
//   SECTION.tab, .filter, .sort   of the tables
// Anyone can write an address, so its fields are only ever compared, or shown as text.

const WRITE_DELAY_MS = 100; // Browsers refuse too many changes of the history, as from a key that is held.

let address = new URLSearchParams(location.hash.slice(1));
let watchers = [];
let pendingWrite;

function field(name) {
  return address.get(name) ?? "";
}

// An empty value removes its field.
function addressWith(changes) {
  const changed = new URLSearchParams(address);
  for (const [name, value] of Object.entries(changes)) {
    if (value) changed.set(name, value);
    else changed.delete(name);
  }
  return changed;
}

// Calls `update` now, and whenever one of the fields changes while the node is in the document.
function watch(node, names, update) {
  watchers.push({ node, names, update });
  update();
}

function adopt(next) {
  const before = address;
  address = next;
  for (const { node, names, update } of [...watchers]) {
    if (node.isConnected && names.some((name) => before.get(name) !== next.get(name))) update();
  }
  watchers = watchers.filter(({ node }) => node.isConnected);
  renewLinks();
}

// A small change, such as a zoom or a letter of a filter, which Back does not stop at.
function amend(changes) {
  adopt(addressWith(changes));
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(() => history.replaceState(history.state, "", `#${address}`), WRITE_DELAY_MS);
}

// A step that Back undoes.
function go(changes) {
  clearTimeout(pendingWrite);
  history.replaceState({ scrolled: scrollY, link: document.activeElement.dataset.leadsTo }, "", `#${address}`);
  history.pushState(null, "", `#${addressWith(changes)}`);
  adopt(addressWith(changes));
  if (changes.section) showSection();
}

function showSection() {
  const sections = [...document.querySelectorAll("section")];
  const first = document.querySelector("#device-sections section");
  const section = field("section") === "device" ? first : sections.find(({ id }) => id === field("section"));
  // A device without details has no timeline, and its only section says so.
  const shown = section ?? (field("section") && field("device") ? first : null);
  shown?.scrollIntoView();
  shown?.focus({ preventScroll: true });
}

// Back returns to the link that was followed, so that the keyboard can go on from there.
function onHistory({ state }) {
  clearTimeout(pendingWrite);
  adopt(new URLSearchParams(location.hash.slice(1)));
  if (!state) return showSection();
  scrollTo(0, state.scrolled);
  const inView = (node) => node.getBoundingClientRect().bottom > 0;
  const links = [...document.querySelectorAll("a[data-leads-to]")];
  links.find((node) => node.dataset.leadsTo === state.link && inView(node))?.focus({ preventScroll: true });
}
