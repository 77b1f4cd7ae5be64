
// Draws the view that the address describes. Every control only changes the address.

const MOST_CLASSES = 20;
const classes = [...grouped(report.rows, row => [row.kind])].slice(0, MOST_CLASSES);
let typingIn = null;  // the field whose last change made the present step of the history

// What is typed into one `field` in a row is one step for Back.
function go(changes, field = null) {
  const address = addressOf({...viewInAddress(), ...changes});
  if (field && field === typingIn) history.replaceState(null, "", address);
  else if (address !== (location.hash || "#")) history.pushState(null, "", address);
  typingIn = field;
  draw();
}

function filter(changes, field) {
  go({...changes, page: 1}, field);
}

function draw() {
  const view = viewInAddress(), focused = document.activeElement, key = focused?.dataset.key;
  const tests = searchTests(view.q);
  if (view.from !== null) tests.push(row => activeUntil(row) >= view.from);
  if (view.to !== null) tests.push(row => row.first_seen <= view.to);
  if (view.ongoing) tests.push(row => row.state === "ongoing");
  const ofAnyClass = report.rows.filter(row => tests.every(test => test(row)));
  const rows = view.kinds.length ? ofAnyClass.filter(row => view.kinds.includes(row.kind)) : ofAnyClass;
  const hosts = grouped(rows, row => [row.group]);

  if (byId("search").value !== view.q) byId("search").value = view.q;
  drawChips(view, ofAnyClass, rows);
  drawTimeline(view, [...hosts.values()]);
  drawTargets(rows);
  drawTitles(view);
  drawRows(view, rows, hosts);

  const filtered = tests.length > 0 || view.kinds.length > 0, all = count(report.rows.length, report.noun);
  byId("clear").hidden = !filtered;
  byId("matches").textContent = filtered ? `${number(rows.length)} of ${all}` : all;
  byId("nothing").hidden = rows.length > 0;
  byId("nothing").textContent = filtered ? `No ${report.noun} matches.` : `No ${report.noun}s.`;
  if (focused && (!focused.isConnected || focused.hidden)) {
    const again = [...document.querySelectorAll("[data-key]")].find(control => control.dataset.key === key);
    (again ?? byId(focused.hidden ? "search" : "matches")).focus({preventScroll: Boolean(again)});
  }
}

function drawChips(view, ofAnyClass, rows) {
  const byKind = grouped(ofAnyClass, row => [row.kind]);
  const chips = classes.map(([kind, [example]]) => {
    const chosen = view.kinds.includes(kind), n = number(byKind.get(kind)?.length ?? 0);
    // Beside a chosen class, the others say how many rows they would add.
    return make("button", {
      class: "plain kind", style: colour(example), "aria-pressed": chosen, "data-key": `class ${kind}`,
      onclick: () => filter({kinds: toggled(view.kinds, kind)}),
    }, `${kind} `, make("small", {}, view.kinds.length && !chosen ? `+${n}` : n));
  });
  if (report.rows.some(row => row.state === "ongoing")) {
    chips.push(make("button", {
      id: "ongoing", class: "plain", "aria-pressed": view.ongoing, "data-key": "ongoing",
      onclick: () => filter({ongoing: !view.ongoing}),
    }, "Ongoing ", make("small", {}, number(rows.filter(row => row.state === "ongoing").length))));
  }
  byId("kinds").replaceChildren(...chips);
}

byId("summary").textContent = report.summary;
byId("facts").append(...Object.entries(report.facts).map(
  ([name, value]) => make("div", {}, make("dt", {}, `${name}: `), make("dd", {}, value)),
));
byId("warnings").textContent = report.warnings.join("\n");
byId("warnings").hidden = !report.warnings.length;
for (const part of document.querySelectorAll(".overview, .filters, thead, #matches")) part.hidden = !report.rows.length;

byId("search").oninput = event => filter({q: event.target.value}, "search");
for (const id of ["from", "to"]) {
  byId(id).onchange = event => {
    if (event.target.value) filter({[id]: parseTime(event.target.value)}, id);
  };
}
byId("last-day").onclick = () => filter({from: Math.floor(wholePeriod[1] - DAY), to: null});
byId("whole").onclick = () => filter({from: null, to: null});
byId("clear").onclick = () => filter(UNFILTERED);
byId("lanes").onpointerdown = startDrag;
onpopstate = () => {
  typingIn = null;
  draw();
};
draw();
