// Findings, advice and problems.

function deviceBadge(label) {
  return label ? [element("span", { className: "badge" }, label)] : [];
}

function drawFindings({ items }, parent) {
  const findings = items.map(({ text, evidence, device, trail }) =>
    element(
      "div",
      { className: "finding" },
      element("p", {}, text, ...deviceBadge(device)),
      ...evidence.map((line) => element("p", { className: "detail" }, line)),
      trailLinks(trail, device),
    ),
  );
  parent.append(element("div", {}, ...findings));
}

function drawAdvice({ headline, items, device, facts, notes }, parent) {
  const detail = (name, text) => (text ? [element("p", { className: "detail" }, `${name}: ${text}`)] : []);
  parent.append(element("p", { className: "headline" }, headline));
  for (const { title, text, place, fix, risk, device: own, trail } of items) {
    const parts = [element("p", {}, text), ...detail("Where", place), element("pre", {}, fix), ...detail("Risk", risk)];
    const heading = element("h3", {}, title, ...deviceBadge(own));
    parent.append(element("div", { className: "advice" }, heading, ...parts, trailLinks(trail, own)));
  }
  if (facts.length) {
    const list = element("ul", { className: "replayed" }, ...facts.map((line) => element("li", {}, line)));
    parent.append(element("h3", {}, "The replay", ...deviceBadge(device)), list);
  }
  parent.append(...notes.map((text) => note(text)));
}

function drawProblems({ items }, parent) {
  for (const { severity, text, places } of items) {
    const badge = element("span", { className: `severity is-${severity}` }, severity);
    const message = element("span", {}, text, element("small", {}, places));
    parent.append(element("div", { className: "problem" }, badge, message));
  }
}
