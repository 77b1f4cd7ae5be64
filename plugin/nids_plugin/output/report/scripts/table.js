
// The table: host by host when it is in the order of rank, and flat when it is sorted.

const PAGE = 100;
const some = key => report.rows.some(row => key in row);
const minute = ts => when(ts).slice(0, 16);

// `key` is what it sorts by, `down` puts the largest first, and `label` names it on a phone.
const COLUMNS = [
  some("score")
    ? {name: "rank", title: "Score", key: row => row.rank, cell: row => row.score?.toFixed(2)}
    : {name: "rank", title: "Priority", key: row => row.rank, cell: row => make("span", {class: row.priority}, row.priority)},
  {name: "class", title: "Class", key: row => row.kind, cell: row => make("span", {class: "kind", style: colour(row)}, row.kind)},
  some("state") && {name: "state", title: "State", key: row => row.state !== "ongoing", cell: row => make("span", {class: row.state}, row.state)},
  {name: "began", title: "Began (UTC)", label: "began", down: true, key: row => row.first_seen, cell: row => minute(row.first_seen)},
  {name: "last", title: "Last seen", label: "last seen", down: true, key: row => row.last_seen, cell: row => minute(row.last_seen)},
  {name: "flows", title: "Flows", label: "flows", down: true, style: "number", key: row => row.n ?? 0, cell: row => row.n && number(row.n)},
  {name: "what", title: "What happened", style: "story", key: row => row.msg ?? "", cell: row => row.msg},
].filter(Boolean);

// "flows" sorts by that column in its usual direction, and "-flows" in the other.
function sortOf(view) {
  const column = COLUMNS.find(({name}) => name === view.sort.replace(/^-/, "")) ?? COLUMNS[0];
  const reversed = view.sort.startsWith("-");
  return {column, reversed, down: Boolean(column.down) !== reversed};
}

function drawTitles(view) {
  const {column: sorted, reversed, down} = sortOf(view);
  byId("titles").replaceChildren(...COLUMNS.map(column => {
    const order = down ? "descending" : "ascending";
    const sort = column === sorted && !reversed ? `-${column.name}` : column.name;
    const button = make("button", {"data-key": `sort ${column.name}`, onclick: () => filter({sort})}, column.title);
    return make("th", {class: column.style, "aria-sort": column === sorted ? order : undefined}, button);
  }));
}

function drawRows(view, rows, hosts) {
  const {column, down} = sortOf(view), byRank = column === COLUMNS[0] && !down;
  const sorted = byRank ? rows : rows
    .map(row => [column.key(row), row])
    .sort(([a], [b]) => (down ? -1 : 1) * (a < b ? -1 : a > b ? 1 : 0))
    .map(([, row]) => row);
  const pages = Math.max(1, Math.ceil(rows.length / PAGE)), page = Math.min(view.page, pages);
  const shown = sorted.slice((page - 1) * PAGE, page * PAGE);
  byId("rows").replaceChildren(...shown.flatMap((row, place) => {
    const beginsHost = byRank && row.host_title && row.group !== shown[place - 1]?.group;
    const open = view.open.includes(row.id);
    return [
      beginsHost && wideRow("group", "th", hostStory(hosts.get(row.group))),
      tableRow(row, open),
      open && wideRow("details", "td", details(row)),
    ].filter(Boolean);
  }));

  byId("pages").hidden = pages === 1;
  byId("place").textContent = `Page ${number(page)} of ${number(pages)}`;
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    const exists = to >= 1 && to <= pages;
    byId(id).ariaDisabled = !exists;
    byId(id).onclick = () => {
      if (!exists) return;
      go({page: to});
      byId("matches").focus();
    };
  }
}

function wideRow(name, tag, content) {
  return make("tr", {class: name}, make(tag, {colspan: COLUMNS.length}, content));
}

function hostStory(rows) {
  const kinds = new Set([...rows].sort((a, b) => a.first_seen - b.first_seen).map(row => row.kind));
  return [make("b", {}, rows[0].host_title), kinds.size > 1 && `: ${[...kinds].join(", then ")}`];
}

function tableRow(row, open) {
  const toggle = () => go({open: toggled(viewInAddress().open, row.id)});
  return make("tr", {
    class: "incident", tabindex: 0, "aria-expanded": open, "data-key": `row ${row.id}`,
    // Whoever selects an address in the row wants to copy it.
    onclick: event => getSelection().type === "Range" && event.currentTarget.contains(getSelection().anchorNode) || toggle(),
    onkeydown: event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle();
    },
  }, COLUMNS.map(column => make("td", {class: column.style, "data-label": column.label}, column.cell(row))));
}
