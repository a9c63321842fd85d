// A table that sorts and filters. Only the rows that were asked for are in the document.

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
const TEXT_WIDTHS = [800, 600, 480, 400, 340, 280, 240, 200];
const EXACT_UNITS = { ns: "ns", bytes: "bytes", rate: "bytes/s" };
const collator = new Intl.Collator("en", { numeric: true });

function drawTable({ columns, rows, cut }, parent) {
  const state = { column: null, descending: false, shown: FIRST_ROWS };
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: update });
  const headers = columns.map(({ title, unit }, index) =>
    element("th", { className: unit }, element("button", { onclick: () => sortBy(index) }, title)),
  );
  const body = element("tbody");
  const status = note();
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body);
  const scroller = element("div", { className: "scroller" }, table);

  function sortBy(index) {
    state.descending = state.column === index ? !state.descending : columns[index].unit !== "text";
    state.column = index;
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[index].setAttribute("aria-sort", state.descending ? "descending" : "ascending");
    update();
  }

  function showMore() {
    state.shown += MORE_ROWS;
    update();
  }

  function update() {
    const found = matching(rows, columns, filter.value);
    if (state.column !== null) found.sort(byColumn(state));
    const shown = found.slice(0, state.shown);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...row.map((v, i) => cell(v, columns[i])))));
    const count = `Showing ${FORMATS.count(shown.length)} of ${FORMATS.count(found.length)}. `;
    status.replaceChildren(shown.length < rows.length ? count : "", cut);
    if (shown.length < found.length) status.append(element("button", { onclick: showMore }, "Show more"));
    status.hidden = !status.textContent;
    fit(scroller);
  }

  filter.hidden = rows.length < 5;
  parent.append(element("div", { className: "table" }, filter, scroller, status));
  update();
}

// Shortens the longest texts until the numbers are in view. The whole text is in the cell's tooltip.
function fit(scroller) {
  for (const width of TEXT_WIDTHS) {
    scroller.style.setProperty("--text-width", `${width}px`);
    if (scroller.scrollWidth <= scroller.clientWidth) return;
  }
}

// The rows that have every word in a text or an id.
function matching(rows, columns, query) {
  const words = query.toLowerCase().split(/\s+/);
  const searched = columns.map(({ unit }) => unit === "text" || unit === "id");
  return rows.filter((row) => {
    const text = row.filter((_, index) => searched[index]).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

// Missing values come last either way.
function byColumn({ column, descending }) {
  return ({ [column]: a }, { [column]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "string" ? collator.compare(a, b) : a - b) * (descending ? -1 : 1);
  };
}

function cell(value, { unit }) {
  const node = element("td", { className: unit });
  if (value === null) return node;
  node.append(unit === "text" ? element("div", { title: value }, value) : FORMATS[unit](value));
  if (unit in EXACT_UNITS) node.title = `${FORMATS.count(value)} ${EXACT_UNITS[unit]}`;
  if (unit === "share") node.style.setProperty("--share", `${100 * value}%`);
  return node;
}
