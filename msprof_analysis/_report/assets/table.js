// A table that sorts and filters. Only the rows that were asked for are in the document.

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
const FEWEST_FILTERED_ROWS = 5;
const WIDEST_UNBROKEN_TEXT = 24;
const EXACT_UNITS = { ns: "ns", instant: "ns", bytes: "bytes", rate: "bytes/s" };
const collator = new Intl.Collator("en", { numeric: true });

function drawTable({ columns, rows, links, cut }, parent) {
  // The tabs of a section share their fields. A second table beside the first has its own.
  const earlier = parent.querySelectorAll(".table").length;
  const key = `${parent.closest("section").id}${earlier ? `-${earlier + 1}` : ""}`;
  const [filterField, sortField] = [`${key}.filter`, `${key}.sort`];
  const numbers = new Map(rows.map((row, number) => [row, number]));
  let most = FIRST_ROWS;

  const hint = columns.some(({ name }) => name === "device") ? "Filter, such as: rank 1" : "Filter";
  const filter = element("input", { type: "search", placeholder: hint, ariaLabel: "Filter" });
  filter.oninput = () => amend({ [filterField]: filter.value });
  const headers = columns.map((column) =>
    element("th", { className: column.unit }, element("button", { onclick: () => sortBy(column) }, column.title)),
  );
  const [body, status] = [element("tbody"), note()];
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body);
  const node = element("div", { className: "table" }, filter, element("div", { className: "scroller" }, table), status);

  // A minus before the column's name sorts from the largest.
  function sortBy({ name, unit }) {
    const [first, second] = unit === "text" ? [name, `-${name}`] : [`-${name}`, name];
    amend({ [sortField]: field(sortField) === first ? second : first });
  }

  function showMore() {
    const first = most;
    most += MORE_ROWS;
    update();
    Object.assign(body.rows[first], { tabIndex: -1 }).focus();
  }

  function showAll() {
    amend({ [filterField]: "" });
    (filter.hidden ? headers[0].firstChild : filter).focus();
  }

  function update() {
    filter.value = field(filterField);
    filter.hidden = rows.length < FEWEST_FILTERED_ROWS && !filter.value;
    const found = matching(rows, columns, filter.value);
    const descending = field(sortField).startsWith("-");
    const sorted = columns.findIndex(({ name }) => name === field(sortField).replace(/^-/, ""));
    if (sorted >= 0) found.sort(byColumn(sorted, descending));
    headers.forEach((header, index) => {
      header.ariaSort = index !== sorted ? null : descending ? "descending" : "ascending";
    });
    const shown = found.slice(0, most);
    const cells = (row) =>
      columns.map(({ name, unit }, index) => tableCell(row[index], unit, links[name]?.[numbers.get(row)]));
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...cells(row))));
    const count = `Showing ${FORMATS.count(shown.length)} of ${FORMATS.count(found.length)}. `;
    status.replaceChildren(shown.length < rows.length ? count : "", cut);
    for (const name of lackingColumns(columns, filter.value)) status.append(` Not filtered: there is no column ${name}.`);
    if (shown.length < found.length) status.append(element("button", { onclick: showMore }, "Show more"));
    if (found.length < rows.length) status.append(element("button", { onclick: showAll }, "Clear the filter"));
    status.hidden = !status.textContent;
  }

  parent.append(node);
  watch(node, [filterField, sortField], update);
}

// Missing values come last either way.
function byColumn(column, descending) {
  return ({ [column]: a }, { [column]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "string" ? collator.compare(a, b) : a - b) * (descending ? -1 : 1);
  };
}

function tableCell(value, unit, changes) {
  const node = element("td", { className: unit });
  if (value === null) return node;
  // A long name wraps, so that all of it can be read at any width.
  const isLong = unit === "text" && value.length > WIDEST_UNBROKEN_TEXT;
  node.classList.toggle("long", isLong);
  node.append(linkOrText(changes, isLong ? breakable(value) : FORMATS[unit](value)));
  if (unit in EXACT_UNITS) node.title = `${FORMATS.count(value)} ${EXACT_UNITS[unit]}`;
  if (unit === "share") node.style.setProperty("--share", `${100 * value}%`);
  return node;
}
