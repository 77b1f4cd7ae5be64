// Logs are written by attackers: their text only ever becomes text nodes.
"use strict";

const byId = id => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const DAY = 86400;
// By a family's number. The first is for what is no attack.
const COLOURS = [
  "#8792a3", "#4c8bd9", "#e69f00", "#8a63d2", "#c77aa8", "#169c7a", "#d9453d", "#9c6b3f",
  "#00a5c4", "#8a9a1b", "#e0621a", "#c2299a", "#5a5fe0", "#4f7d3a",
];

const number = n => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const isoTime = ts => new Date(ts * 1000).toISOString().slice(0, 19);
const when = ts => isoTime(ts).replace("T", " ");
const capitalised = text => text[0].toUpperCase() + text.slice(1);
const familyOf = row => Object.hasOwn(report.families, row.note) ? report.families[row.note] : null;
const colour = row => `--colour: ${COLOURS[(familyOf(row)?.number ?? 0) % COLOURS.length]}`;

report.rows.forEach((row, rank) => {
  row.rank = rank;
  row.sources ??= row.src ? [row.src] : [];
  row.targets ??= row.dst ? [row.dst] : [];
  row.host ??= row.src;
  row.group = row.host_rank ?? `row ${rank}`;
});

// `data-key` names a control, so that it has the focus again after the page is redrawn.
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") element.style.cssText = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

// A Map from each key to its rows, in the order that the keys first occur.
function grouped(rows, keysOf) {
  const groups = new Map();
  for (const row of rows) {
    for (const key of keysOf(row)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(row);
    }
  }
  return groups;
}

// The view lives in the address, so that links, reload and Back work.
function viewInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return {
    q: given.get("q") ?? "",
    kinds: given.getAll("class"),
    ongoing: given.has("ongoing"),
    from: parseTime(given.get("from")),
    to: parseTime(given.get("to")),
    sort: given.get("sort") ?? "",
    page: Math.max(1, parseInt(given.get("page")) || 1),
    open: given.getAll("open"),
  };
}

function addressOf(view) {
  const pairs = [
    ["q", view.q],
    ...view.kinds.map(kind => ["class", kind]),
    ["ongoing", view.ongoing && "yes"],
    ["from", view.from !== null && isoTime(view.from)],
    ["to", view.to !== null && isoTime(view.to)],
    ["sort", view.sort],
    ["page", view.page > 1 && view.page],
    ...view.open.map(id => ["open", id]),
  ];
  return "#" + new URLSearchParams(pairs.filter(([, value]) => value));
}

function parseTime(text) {
  const ms = /^\d{4}-/.test(text) ? Date.parse(`${text}Z`) : NaN;
  return Number.isNaN(ms) ? null : ms / 1000;
}

const toggled = (list, item) => list.includes(item) ? list.filter(other => other !== item) : [...list, item];
const UNFILTERED = {q: "", kinds: [], ongoing: false, from: null, to: null};
