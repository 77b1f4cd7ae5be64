
// Search: each word becomes a test of a row, and a row must pass them all.

const SERVICE_PORTS = new Map(Object.entries({
  ftp: [20, 21], ssh: [22], telnet: [23, 2323], smtp: [25, 465, 587], dns: [53], http: [80, 8000, 8080],
  kerberos: [88], pop3: [110, 995], ntp: [123], rpc: [135], smb: [139, 445], imap: [143, 993],
  snmp: [161], ldap: [389, 636], https: [443, 8443], tls: [443, 8443], ssl: [443, 8443], modbus: [502],
  mssql: [1433], mqtt: [1883], mysql: [3306], rdp: [3389], sip: [5060], postgres: [5432],
  postgresql: [5432], vnc: [5900], winrm: [5985, 5986], redis: [6379], irc: [6667],
}));
const IPV4_IN_IPV6 = 0xffffn << 32n;

function searchTests(query) {
  // Defanged addresses are pasted from threat reports, and "port 22" is one term.
  const plain = query.toLowerCase().replaceAll("[.]", ".").replace(/\bport[\s:=]+(?=\d)/g, ":");
  return plain.split(/[\s,]+/).filter(Boolean).map(wordTest);
}

function wordTest(word) {
  const [, host, port] = /^([\d.]+\.\d+|\[.+\]):(\d+)$/.exec(word) ?? [];
  if (host) {
    const hasHost = wordTest(host);
    return row => row.p === Number(port) && hasHost(row);
  }
  return networkTest(word) ?? portTest(word) ?? nameTest(word);
}

// An address, a network, or the first two or three numbers of an IPv4 address. In any role.
function networkTest(word) {
  const start = /^(\d+(?:\.\d+){1,2})\.?$/.exec(word)?.[1].split(".");
  const cidr = start ? `${[...start, 0, 0].slice(0, 4).join(".")}/${8 * start.length}` : word;
  const [, text, prefix] = /^\[?([^/\]]+)\]?(?:\/(\d+))?$/.exec(cidr) ?? [];
  const base = text ? addressNumber(text) : null;
  if (base === null) return null;
  const bits = text.includes(":") ? 128 : 32;
  const shift = BigInt(Math.max(0, bits - (prefix ?? bits))), network = base >> shift;
  return row => {
    row.addresses ??= [...row.sources, ...row.targets].map(addressNumber);
    return row.addresses.some(address => address !== null && address >> shift === network);
  };
}

// As a 128-bit number, so that every spelling of an address is the same. Null if it is none.
function addressNumber(text) {
  if (/^\d{1,3}(\.\d{1,3}){3}$/.test(text)) {
    const octets = text.split(".").map(Number);
    if (octets.some(octet => octet > 255)) return null;
    return IPV4_IN_IPV6 | BigInt(octets.reduce((sum, octet) => sum * 256 + octet));
  }
  if (!/^[\da-f]{0,4}(:[\da-f]{0,4}){2,8}$/.test(text)) return null;
  const [left, right] = text.split("::").map(part => part.split(":").filter(Boolean));
  const missing = 8 - left.length - (right?.length ?? 0);
  if (right ? missing < 0 : missing !== 0) return null;
  const groups = [...left, ...Array(missing).fill("0"), ...right ?? []];
  return BigInt("0x" + groups.map(group => group.padStart(4, "0")).join(""));
}

// 22, :22, 22/tcp, tcp/22 or 8000-8100. A longer number is an ID or one of Suricata's flow ids.
function portTest(word) {
  const match = /^(?::|(tcp|udp)\/)?(\d{1,5})(?:-(\d{1,5}))?(?:\/(tcp|udp))?$/.exec(word);
  if (!match) return null;
  const proto = match[1] ?? match[4], low = Number(match[2]), high = Number(match[3] ?? low);
  return row => row.p >= low && row.p <= high && (!proto || row.proto === proto);
}

function nameTest(word) {
  if (["high", "medium", "low"].includes(word)) return row => row.priority === word;
  if (["ongoing", "ended"].includes(word)) return row => row.state === word;
  const escaped = word.replace(/^\*?\./, "").replace(/[^\w]/g, "\\$&");
  const ports = SERVICE_PORTS.get(word);
  if (ports) {
    const named = new RegExp(`(^|\\s)${escaped}(\\s|$)`);
    return row => ports.includes(row.p) || named.test(textOf(row));
  }
  // A domain finds itself and its subdomains. Other words find the words that start with them.
  const isDomain = /^(\*?\.)?[\w-]+(\.[\w-]+)*\.[a-z][\w-]+$/.test(word);
  const pattern = new RegExp(isDomain ? `(?<![\\w-])${escaped}(?![\\w-]|\\.\\w)` : `(?<![a-z\\d])${escaped}`);
  const notes = Object.keys(report.families).filter(
    note => report.families[note].names.some(name => name.toLowerCase() === word),
  );
  return row => notes.includes(row.note) || pattern.test(textOf(row));
}

function textOf(row) {
  return row.text ??= [
    row.id, row.incident, row.kind, row.note, row.msg, row.sub, row.domain, row.proto, row.sensor,
    row.technique, row.src_name, row.dst_name, row.uids, row.sources, row.targets,
  ].join(" ").toLowerCase();
}
