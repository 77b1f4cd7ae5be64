// Logs are written by attackers: their text only ever becomes text nodes.
"use strict";

const PAGE = 100;
const HOUR = 3600, DAY = 86400;
const STEPS = [
  1, 5, 20, 60, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY, 30 * DAY, 365 * DAY, 3650 * DAY,
];
const COLOURS = new Map([
  ["Scan", "#4c8bd9"], ["Brute Force", "#e69f00"], ["Flood", "#8a63d2"], ["Slow DoS", "#c77aa8"],
  ["Web Attack", "#169c7a"], ["Command And Control", "#d9453d"], ["Attack", "#9c6b3f"],
]);

const byId = id => document.getElementById(id);
const {summary, warnings, incidents} = JSON.parse(byId("data").textContent);
const number = n => n.toLocaleString("en");
const when = ts => new Date(ts * 1000).toISOString().slice(0, 19).replace("T", " ");
const colour = kind => `--colour: ${COLOURS.get(kind) ?? "#8792a3"}`;
const isAttack = incident => COLOURS.has(incident.kind);
const addressOrder = text => (text ?? "~").replace(/\d+/g, digits => digits.padStart(4, "0"));

// For each column: what it shows, what it sorts by, and whether the largest comes first.
const COLUMNS = [
  {title: "Priority", key: i => i.rank, cell: i => make("span", {class: i.priority}, i.priority)},
  {title: "Last notice (UTC)", key: i => i.times.at(-1), down: true, cell: i => when(i.times.at(-1)).slice(0, 16)},
  {title: "Class", key: i => i.kind, cell: i => make("span", {class: "kind", style: colour(i.kind)}, i.kind)},
  {title: "Attacker", key: i => addressOrder(i.src), cell: i => i.src ?? (isAttack(i) ? "many" : "")},
  {title: "Target", key: i => addressOrder(i.dst), cell: i => i.dst ?? (isAttack(i) ? "many" : "")},
  {title: "Flows", key: i => i.n, down: true, style: "number", cell: i => i.n ? number(i.n) : ""},
  {title: "What happened", key: i => i.msg, style: "story", cell: i => (i.sensor ? `[${i.sensor}] ` : "") + i.msg},
];
const view = {kinds: new Set(), period: null, column: COLUMNS[0], down: false, shown: 0, matches: []};

function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") element.style.cssText = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function matchesWord(word) {
  // A whole address means that host: 10.0.0.1 must not find 10.0.0.15.
  if (/^\d+(\.\d+){3}$/.test(word) || hosts.has(word)) return i => i.dst === word || i.attackers.includes(word);
  return i => i.text.includes(word);
}

function refresh() {
  const tests = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean).map(matchesWord);
  if (view.kinds.size) tests.push(i => view.kinds.has(i.kind));
  const found = incidents.filter(i => tests.every(test => test(i)));
  const [start, end] = view.period ?? [-Infinity, Infinity];
  const sign = view.down ? -1 : 1;
  view.matches = found
    .filter(i => i.times.some(ts => ts >= start && ts < end))
    .map(i => [view.column.key(i), i])
    .sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0))
    .map(([, i]) => i);

  drawTimeline(found);
  drawHosts("attackers", view.matches.flatMap(i => isAttack(i) ? i.attackers : []));
  // The victim of command and control is the host that calls.
  const victims = view.matches.filter(isAttack).map(i => i.kind === "Command And Control" ? i.src : i.dst);
  drawHosts("victims", victims.filter(Boolean));
  const filtered = tests.length > 0 || view.period !== null;
  const period = view.period ? `, ${when(start)} to ${when(end)}` : "";
  byId("clear").hidden = !filtered;
  byId("matches").textContent = filtered ? `${number(view.matches.length)} of ${number(incidents.length)}${period}` : "";
  byId("nothing").hidden = view.matches.length > 0;
  byId("nothing").textContent = filtered ? "No incident matches." : "No incidents.";
  for (const [kind, chip] of chips) chip.setAttribute("aria-pressed", view.kinds.has(kind));
  COLUMNS.forEach((column, place) => {
    byId("titles").children[place].ariaSort = column !== view.column ? null : view.down ? "descending" : "ascending";
  });
  byId("rows").replaceChildren();
  view.shown = 0;
  showMore();
}

function drawTimeline(found) {
  const bins = Array.from({length: axis.bins}, () => []);
  for (const i of found) for (const ts of i.times) bins[Math.floor((ts - axis.start) / axis.step)].push(i.kind);
  const most = Math.max(1, ...bins.map(bin => bin.length));
  byId("scale").textContent = found.length ? `the tallest bar is ${number(most)}` : "";
  byId("timeline").replaceChildren(...bins.map((bin, place) => {
    const start = axis.start + place * axis.step, chosen = view.period?.[0] === start;
    const parts = tally(bin).sort();
    return make("button", {
      title: [when(start), ...parts.map(([kind, n]) => `${kind}: ${number(n)}`)].join("\n"),
      "aria-pressed": chosen,
      disabled: bin.length || chosen ? undefined : "",
      onclick: () => { view.period = chosen ? null : [start, start + axis.step]; refresh(); },
    }, ...parts.map(([kind, n]) => make("i", {style: `${colour(kind)}; height: max(2px, ${100 * n / most}%)`})));
  }));
}

function drawHosts(id, addresses) {
  const top = tally(addresses).slice(0, 6);
  byId(id).replaceChildren(...top.map(([address, n]) => make("button", {
    class: "host", title: address, style: `--share: ${100 * n / top[0][1]}%`,
    onclick: () => { byId("search").value = address; refresh(); },
  }, make("span", {}, address), make("span", {}, number(n)))));
}

function showMore() {
  byId("rows").append(...view.matches.slice(view.shown, view.shown += PAGE).map(incident => {
    const cells = COLUMNS.map(column => make("td", {class: column.style}, column.cell(incident)));
    const row = make("tr", {class: "incident", tabindex: 0, "aria-expanded": false}, ...cells);
    row.onclick = () => {
      const open = row.ariaExpanded === "true";
      if (open) row.nextSibling.remove(); else row.after(details(incident));
      row.ariaExpanded = !open;
    };
    row.onkeydown = event => { if (event.key === "Enter") row.click(); };
    return row;
  }));
  byId("more").hidden = view.shown >= view.matches.length;
}

function details(i) {
  const technique = /^T\d{4}(\.\d{3})?$/.test(i.technique)
    ? make("a", {href: `https://attack.mitre.org/techniques/${i.technique.replace(".", "/")}/`, rel: "noreferrer", target: "_blank"}, i.technique)
    : i.technique;
  const facts = [
    ["Why", i.sub],
    ["Confidence", i.confidence && `${Math.round(100 * i.confidence)}%`],
    ["ATT&CK", technique],
    ["Attackers", !i.src && i.attackers.join(", ")],
    ["Port", i.p !== undefined && [i.p, i.proto].filter(part => part !== undefined).join("/")],
    ["Notices", i.times.map(when).join(", ")],
    ["In conn.log", i.uids.join(" ")],
    ["ID", i.id],
  ].filter(([, value]) => value);
  const parts = [make("dl", {}, ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]))];
  if (i.allow) {
    const entry = make("pre", {}, i.allow + "\n");
    const copy = make("button", {class: "copy", onclick: () => {
      getSelection().selectAllChildren(entry);
      // navigator.clipboard is missing on plain HTTP, which is how a gateway tends to serve this.
      copy.textContent = document.execCommand("copy") ? "Copied" : "Selected: now copy it";
    }}, "Copy");
    parts.push(make("div", {}, make("small", {}, "Expected? Add this to the end of the settings file:"), entry, copy));
  }
  return make("tr", {class: "details"}, make("td", {colspan: COLUMNS.length}, make("div", {}, ...parts)));
}

function timeAxis() {
  if (!incidents.length) return {start: 0, step: 1, bins: 0};
  const first = incidents.reduce((ts, i) => Math.min(ts, i.times[0]), Infinity);
  const last = incidents.reduce((ts, i) => Math.max(ts, i.times.at(-1)), 0);
  const step = STEPS.find(step => (last - first) / step < 32), start = first - first % step;
  const bins = Math.max(12, Math.floor((last - start) / step) + 1);
  byId("axis").append(...[0, bins / 2, bins].map(bin => make("span", {}, when(start + bin * step))));
  return {start, step, bins};
}

incidents.forEach((i, rank) => {
  i.rank = rank;
  i.text = [i.id, i.priority, i.kind, i.msg, i.sub, i.dst, i.p, i.sensor, i.technique, i.attackers, i.uids].join(" ").toLowerCase();
});
const hosts = new Set(incidents.flatMap(i => [...i.attackers, i.dst]));
const axis = timeAxis();
const chips = new Map(tally(incidents.map(i => i.kind)).slice(0, 20).map(([kind, n]) => [kind, make("button", {
  class: "kind", style: colour(kind),
  onclick: () => { if (!view.kinds.delete(kind)) view.kinds.add(kind); refresh(); },
}, `${kind} `, make("small", {}, number(n)))]));

byId("kinds").append(...chips.values());
byId("titles").append(...COLUMNS.map(column => make("th", {class: column.style}, make("button", {onclick: () => {
  view.down = column === view.column ? !view.down : Boolean(column.down);
  view.column = column;
  refresh();
}}, column.title))));
byId("summary").textContent = summary;
byId("warnings").textContent = warnings.join("\n");
byId("warnings").hidden = !warnings.length;
byId("search").oninput = refresh;
byId("more").onclick = showMore;
byId("clear").onclick = () => {
  byId("search").value = "";
  view.kinds.clear();
  view.period = null;
  refresh();
};
refresh();
