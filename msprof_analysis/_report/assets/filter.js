// The language of a table's filter. A row must meet every term:
//   op_name="Add"   that column is exactly this; with "A/B/*", it is "A/B" or lies below it
//   rank 1          that number, so neither rank 10 nor device 1; also device, step, stage and layer
//   anything else   a part of some text or id, in any case

const TERMS = /(\w+)=("(?:[^"\\]|\\.)*")|\b(rank|device|step|stage|layer)s?[ :=]*(\d+)(?!\S)|\S+/gi;

function matching(rows, columns, query) {
  const tests = [...query.matchAll(TERMS)].map(([word, name, quoted, noun, number]) => {
    if (name) return exactly(columns.findIndex((column) => column.name === name), unquoted(quoted));
    return noun ? numbered(columns, noun.toLowerCase(), Number(number)) : containing(columns, word.toLowerCase());
  });
  return rows.filter((row) => tests.every((test) => test(row)));
}

// The tabs of a section share their filter, but not their columns. A term on one that is lacking is passed over.
function lackingColumns(columns, query) {
  const names = [...query.matchAll(TERMS)].map(([, name]) => name);
  return names.filter((name) => name && !columns.some((column) => column.name === name));
}

function unquoted(quoted) {
  try {
    return JSON.parse(quoted);
  } catch {
    return quoted.slice(1, -1);
  }
}

function exactly(index, text) {
  if (index < 0) return () => true;
  if (!text.endsWith("/*")) return (row) => row[index] === text;
  return (row) => `${row[index]}/`.startsWith(text.slice(0, -1));
}

function numbered(columns, noun, number) {
  const mentions = new RegExp(`\\b${noun}s? (\\d+(?:-\\d+)?(?:, \\d+(?:-\\d+)?)*)`, "g");
  const isInRange = (range) => {
    const [first, last = first] = range.split("-").map(Number);
    return first <= number && number <= last;
  };
  const hasIt = (value, { name }) =>
    typeof value === "string"
      ? [...value.matchAll(mentions)].some(([, ranges]) => ranges.split(", ").some(isInRange))
      : value === number && [noun, `${noun}_id`].includes(name);
  return (row) => columns.some((column, index) => hasIt(row[index], column));
}

function containing(columns, word) {
  const hasIt = (value, { unit }) => ["text", "id"].includes(unit) && `${value ?? ""}`.toLowerCase().includes(word);
  return (row) => columns.some((column, index) => hasIt(row[index], column));
}
