// Kernel time as a tree that unfolds. Each bar lies within that of its parent, as in a flame graph.

const FIRST_BRANCHES = 8;

function drawTree({ root }, parent) {
  const heading = element("div", { className: "branch heading" });
  heading.append(...["", "Kernels", "Total", "Share", ""].map((title) => element("span", {}, title)));
  const tree = element("div", { className: "tree" }, heading);
  parent.append(tree);
  drawBranches(root, tree, { depth: 0, before: 0, whole: root.total_ns || 1 });
}

// `before` is the time to the left of the parent's bar.
function drawBranches({ children, total_ns }, parent, { depth, before, whole }) {
  let reached = before;
  const places = children.map((child) => ({ depth, before: (reached += child.total_ns) - child.total_ns, whole }));
  const rest = { name: "(others, too small to store)", total_ns: total_ns - (reached - before) };

  function drawFrom(first, count) {
    const rows = children.slice(first, first + count).map((child, index) => branch(child, places[first + index]));
    parent.append(...rows);
    const left = children.length - first - count;
    if (left > 0) {
      const more = element("button", { className: "more" }, `${FORMATS.count(left)} more`);
      more.style.setProperty("--depth", depth);
      more.onclick = () => {
        more.remove();
        drawFrom(first + count, MORE_ROWS)[0].querySelector("button, a")?.focus();
      };
      parent.append(more);
    } else if (rest.total_ns > 0) parent.append(branch(rest, { depth, before: reached, whole }));
    return rows;
  }

  const [first] = drawFrom(0, FIRST_BRANCHES);
  if (children.length === 1 || depth === 0) first.querySelector(".fold")?.click();
}

function branch(node, place) {
  const { name, count, total_ns, mark, children } = node;
  const { depth, before, whole } = place;
  const below = element("div", { hidden: true });
  const fold = element("button", { className: "fold", ariaLabel: `Unfold ${name}`, ariaExpanded: false });
  fold.onclick = () => {
    if (!below.childElementCount) drawBranches(node, below, { ...place, depth: depth + 1 });
    below.hidden = !below.hidden;
    fold.ariaExpanded = !below.hidden;
  };
  const label = element("span", { className: "name" }, children ? fold : "");
  label.append(linkOrText(mark && { section: "timeline", mark }, name));
  const figures = [count ? FORMATS.count(count) : "", FORMATS.ns(total_ns), FORMATS.share(total_ns / whole)];
  const row = element("div", { className: "branch" }, label, ...figures.map((text) => element("span", {}, text)));
  row.append(element("span", { className: "bar" }));
  row.style.setProperty("--depth", depth);
  row.style.setProperty("--before", `${(100 * before) / whole}%`);
  row.style.setProperty("--share", `${(100 * total_ns) / whole}%`);
  return element("div", {}, row, below);
}
