
// An open row: the facts, the allow-list entry and the evidence.

const MOST_LINKS = 200;  // addresses shown in one list; Copy takes them all
const LONG_CELL = 30;  // characters, from which a cell may break anywhere

function details(row) {
  const [sourceRole, targetRole] = (row.roles ?? ["source", "destination"]).map(capitalised);
  const facts = [
    ["Why", row.sub],
    [sourceRole, addressList(row, "sources", row.sources, row.src_name && `(${row.src_name})`)],
    [targetRole, addressList(row, "targets", row.targets, targetsRemark(row))],
    ["Domain", row.domain && [row.domain, " ", copyButton(row, "domain", row.domain)]],
    ["Port", row.p !== undefined && [row.p, row.proto].filter(part => part !== undefined).join("/")],
    ["Active", `${when(row.first_seen)} to ${when(row.last_seen)} UTC`],
    ["Confidence", row.confidence && `${Math.round(100 * row.confidence)}%`],
    ["ATT&CK", techniqueLink(row)],
    ["Uids", row.uids && [row.uids.join(" "), " ", copyButton(row, "uids", row.uids.join("\n"))]],
    ["ID", make("a", {href: addressOf({...UNFILTERED, q: row.id, open: [row.id]}), "data-key": `id ${row.id}`}, row.id)],
  ];
  return [make("div", {class: "about"}, factList(facts), allowEntry(row)), row.evidence && evidence(row)];
}

function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return make("dl", {}, known.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
}

function targetsRemark(row) {
  if (row.more_targets) return `and ${number(row.more_targets)} more`;
  return row.dst_name && `(${row.dst_name})`;
}

function addressList(row, name, addresses, remark) {
  if (!addresses.length) return null;
  const links = addresses.slice(0, MOST_LINKS).map(address => make("button", {
    // One stop for each of many addresses would trap a keyboard.
    class: "link", tabindex: addresses.length > 3 ? -1 : undefined, onclick: () => filter({q: address}),
  }, address));
  const unshown = addresses.length > MOST_LINKS && `and ${number(addresses.length - MOST_LINKS)} to copy `;
  return make("div", {class: "values"}, links, unshown, remark && `${remark} `, copyButton(row, name, addresses.join("\n")));
}

function techniqueLink({technique}) {
  if (!/^T\d{4}(\.\d{3})?$/.test(technique)) return technique;
  const href = `https://attack.mitre.org/techniques/${technique.replace(".", "/")}/`;
  return make("a", {href, rel: "noreferrer", target: "_blank"}, technique);
}

function copyButton(row, what, text) {
  const button = make("button", {class: "plain copy", "aria-label": `Copy ${what}`, "data-key": `copy ${what} ${row.id}`}, "Copy");
  button.onclick = () => {
    // navigator.clipboard is missing on plain HTTP, which is how a gateway tends to serve this.
    const source = make("textarea", {readonly: "", style: "position: fixed; top: 0; opacity: 0"}, text);
    document.body.append(source);
    source.select();
    button.textContent = document.execCommand("copy") ? "Copied" : "The browser would not copy";
    source.remove();
    button.focus();
  };
  return button;
}

function allowEntry(row) {
  if (!row.allow) return null;
  const hides = row.hides && make("p", {class: "medium"}, "It also hides ", row.hides.flatMap(id => [
    make("a", {href: addressOf({...UNFILTERED, q: id, open: [id]})}, id), " ",
  ]));
  return make("div", {class: "allow"},
    make("small", {}, "Expected? Add this to the end of the settings file (nids.toml, or what --config names):"),
    make("pre", {}, row.allow),
    hides,
    // The newline before it keeps it apart from whatever was pasted last.
    copyButton(row, "the allow-list entry", `\n${row.allow}`),
  );
}

function evidence(row) {
  const {facts, plots, tallies, samples} = row.evidence;
  return make("div", {class: "evidence", style: colour(row)},
    make("div", {}, make("h3", {}, "In the logs"), factList(Object.entries(facts))),
    plots.map(plot),
    make("div", {class: "tallies"}, tallies.map(found => tally(row, found))),
    samples.map(sample),
  );
}

function plot({title, counts, left, right}) {
  const most = Math.max(...counts, 1);
  const bars = counts.map(n => make("i", {title: number(n), style: n ? `height: max(2px, ${100 * n / most}%)` : ""}));
  return make("div", {class: "plot"},
    make("h3", {}, `${title} `, make("small", {}, `the tallest bar is ${number(most)}`)),
    make("div", {class: "bars", role: "img", "aria-label": `${title}: ${counts.join(", ")}`}, bars),
    make("div", {class: "ends"}, make("small", {}, left), make("small", {}, right)),
  );
}

function tally(row, {title, items, more}) {
  const words = items.map(([value, times]) => `${value} (${number(times)})`);
  if (more) words.push(`and ${count(more, "other")}`);
  return make("div", {class: "tally"},
    make("h3", {}, `${title} `, copyButton(row, title, items.map(([value]) => value).join("\n"))),
    make("div", {class: "values"}, words.join(", ")),
  );
}

function sample({title, columns, rows}) {
  const cell = (text, place) => make("td", {"data-label": columns[place], class: text.length > LONG_CELL ? "long" : undefined}, text);
  return make("div", {class: "sample"}, make("h3", {}, title), make("table", {},
    make("thead", {}, make("tr", {}, columns.map(name => make("th", {}, name)))),
    make("tbody", {}, rows.map(cells => make("tr", {}, cells.map(cell)))),
  ));
}
