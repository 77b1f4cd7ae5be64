
// The timeline: a lane for each of the first hosts, with its incidents as spans.

const HOST_LANES = 8;
const TOP_TARGETS = 7;
const AXIS_LABELS = 5;
const FINEST = 1 / 400;  // of the width: spans that are nearer than this are drawn as one
const SHORTEST_DRAG = 5;  // pixels; less is a click

const wholePeriod = report.period ?? report.rows.reduce(
  ([start, end], row) => [Math.min(start, row.first_seen), Math.max(end, row.last_seen)],
  report.rows.length ? [Infinity, -Infinity] : [0, 0],
);

function shownPeriod(view) {
  const start = view.from ?? Math.floor(wholePeriod[0]), end = view.to ?? Math.ceil(wholePeriod[1]);
  return [start, Math.max(end, start + 1)];
}

// One that goes on has been active since it was last reported, too.
const activeUntil = row => row.state === "ongoing" ? Math.max(row.last_seen, wholePeriod[1]) : row.last_seen;

function drawTimeline(view, hosts) {
  const [start, end] = shownPeriod(view);
  const lanes = hosts.slice(0, HOST_LANES);
  const labels = lanes.map(hostLabel);
  if (hosts.length > HOST_LANES) {
    lanes.push(hosts.slice(HOST_LANES).flat());
    labels.push(make("div", {}, make("span", {}, "All others"), make("small", {}, number(lanes.at(-1).length))));
  }
  byId("hosts").replaceChildren(...labels);
  byId("lanes").replaceChildren(...lanes.map(rows => make("div", {class: "lane"}, spans(rows, start, end))));
  byId("axis").replaceChildren(...Array.from({length: AXIS_LABELS}, (_, place) => {
    const label = when(start + (end - start) * place / (AXIS_LABELS - 1));
    return make("span", {}, end - start > 3600 ? label.slice(0, 16) : label);
  }));
  for (const [id, ts] of [["from", start], ["to", end]]) {
    // A field that is being typed in would lose its place.
    if (parseTime(byId(id).value) !== ts) byId(id).value = isoTime(ts);
  }
}

function hostLabel(rows) {
  const [first] = rows;
  return make("button", {
    class: "link", title: first.host_title, "data-key": `host ${first.group}`,
    onclick: () => filter({q: first.host ?? first.id}),
  }, make("span", {}, first.host ?? first.kind), make("small", {}, number(rows.length)));
}

// Each class has its own strip of the lane, so that a long beacon does not cover a short scan.
function spans(rows, start, end) {
  const share = ts => Math.min(Math.max((ts - start) / (end - start), 0), 1);
  const kinds = [...grouped(rows, row => [row.kind]).values()];
  const height = Math.min(80 / kinds.length, 45), top = (100 - height * kinds.length) / 2;
  return kinds.flatMap((ofKind, strip) => {
    const joined = [];
    for (const row of ofKind.sort((a, b) => a.first_seen - b.first_seen)) {
      const left = share(row.first_seen), right = share(activeUntil(row)), last = joined.at(-1);
      if (last && left <= last.right + FINEST) Object.assign(last, {right: Math.max(right, last.right), n: last.n + 1});
      else joined.push({left, right, row, n: 1});
    }
    return joined.map(({left, right, row, n}) => make("i", {
      class: "span",
      title: `${row.kind}: ${n > 1 ? count(n, report.noun) : row.msg}`,
      style: `${colour(row)}; left: min(${100 * left}%, 100% - 4px); width: ${100 * (right - left)}%;`
        + `top: ${top + strip * height}%; height: ${height}%`,
    }));
  });
}

function drawTargets(rows) {
  const top = [...grouped(rows, row => row.targets)].sort((a, b) => b[1].length - a[1].length).slice(0, TOP_TARGETS);
  byId("targets").replaceChildren(...top.map(([address, its]) => make("button", {
    class: "target link", title: address, style: `--share: ${100 * its.length / top[0][1].length}%`,
    "data-key": `target ${address}`, onclick: () => filter({q: address}),
  }, make("span", {}, address), make("small", {}, number(its.length)))));
}

function startDrag(down) {
  if (down.button) return;
  const lanes = byId("lanes"), box = lanes.getBoundingClientRect(), brush = make("div", {id: "brush"});
  const [start, end] = shownPeriod(viewInAddress());
  const edges = event => [down, event]
    .map(({clientX}) => Math.min(Math.max(clientX - box.left, 0), box.width))
    .sort((a, b) => a - b);
  const stop = () => {
    brush.remove();
    lanes.onpointermove = lanes.onpointerup = lanes.onpointercancel = null;
  };
  lanes.setPointerCapture(down.pointerId);
  lanes.append(brush);
  lanes.onpointercancel = stop;
  lanes.onpointermove = event => {
    const [left, right] = edges(event);
    brush.style.cssText = `left: ${left}px; width: ${right - left}px`;
  };
  lanes.onpointerup = event => {
    const [left, right] = edges(event), timeAt = x => start + (end - start) * x / box.width;
    stop();
    if (right - left >= SHORTEST_DRAG) filter({from: Math.floor(timeAt(left)), to: Math.ceil(timeAt(right))});
  };
}
