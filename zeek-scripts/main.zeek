##! Raises the findings of nids-plugin through the notice framework, and raises
##! a notice of its own when the plugin goes silent.
##!
##! The input framework loses and repeats lines of a file that grows, so the
##! plugin hands over whole files instead. It puts a batch of numbered notices
##! in ``next.json``. We raise them, and acknowledge them by renaming the file
##! to ``done.json``. Only then does the next batch come.

@load base/frameworks/cluster
@load base/frameworks/input
@load base/frameworks/notice

module NIDS;

export {
	redef enum Notice::Type += {
		## A host probed many ports or many hosts.
		Scan,
		## A host tried many logins.
		Brute_Force,
		## A host was flooded, from one source or from many.
		Flood,
		## A host held many connections to a server open.
		Slow_DoS,
		## A host probed or attacked a web server.
		Web_Attack,
		## The host in *src* keeps calling what may be its controller.
		Command_And_Control,
		## The host in *src* passes data in DNS look-ups under one domain.
		DNS_Tunnel,
		## The host in *src* looks up many made-up domains, as malware seeks its controller.
		DGA,
		## A host ran programs on other hosts, or spread among them.
		Lateral_Movement,
		## A host uploaded far more than it and the receiver had before.
		Exfiltration,
		## A host that had been guessing passwords got in.
		Login_After_Guessing,
		## An attack of a class that has no notice of its own.
		Attack,
		## The sensor sees one side only, or drops packets for their checksums.
		Sensor_Fault,
		## The traffic is far from what the model was trained on.
		Drift,
		## A part of the log was gone before the plugin could read it.
		Log_Gap,
		## The plugin is stopped, cannot read the log, or has lost its detector.
		Plugin_Silent,
	};

	## The plugin's ``--state-dir``.
	const state_dir = "/var/lib/nids" &redef;

	## In a cluster, the nodes that have a plugin on their host: one node for
	## each host. By default it is the node that writes conn.log, which is the
	## first logger by name or, without a logger, the manager.
	const nodes: set[string] = {} &redef;

	## How long the plugin may be silent before that is a notice.
	option silent_after = 2min;

	## How often that notice is repeated while the silence lasts.
	option silent_repeat = 1day;

	## The columns that the plugin adds to notice.log, as ``nids.*``.
	type Details: record {
		## How sure the model is, from 0 to 1.
		confidence: double &log &optional;
		## The MITRE ATT&CK technique.
		technique: string &log &optional;
		## A few of the incident's connections.
		uids: vector of string &log &optional;
		## Where *src* is unset: attackers that no earlier notice listed.
		sources: vector of addr &log &optional;
		## The same in all notices about one incident.
		incident: string &log &optional;
		## 0 in an incident's first notice, 1 in its next, and so on.
		repeat: count &log &optional;
		## The sensor's name in the plugin's settings.
		sensor: string &log &optional;
		## The victims or controllers so far, up to 100.
		targets: vector of addr &log &optional;
		## How many more there are than *targets* lists.
		more_targets: count &log &optional;
		## The domain that the attack used.
		domain: string &log &optional;
		## When the incident's first connection began.
		first_seen: time &log &optional;
		## When its latest connection began.
		last_seen: time &log &optional;
		## Whether the incident is over, and its counts are final.
		ended: bool &log &optional;
		## high, medium or low.
		priority: string &log &optional;
		## The VLAN that the hosts are on.
		vlan: count &log &optional;
		## What *src* calls itself in DHCP, Kerberos or NTLM.
		src_name: string &log &optional;
		## The same for *dst*.
		dst_name: string &log &optional;
	};

	redef record Notice::Info += {
		## Set in the notices that come from the plugin.
		nids: Details &log &optional;
	};
}

type Line: record {
	text: string;
};

type Finding: record {
	ts: time;
	note: Notice::Type;
	msg: string &default="";
	sub: string &optional;
	uid: string &optional;
	src: addr &optional;
	dst: addr &optional;
	p: count &optional;
	proto: string &default="";
	n: count &optional;
};

const poll_interval = 250msec;
# Time for the log writer to put a notice on disk before we acknowledge it.
const settle_time = 1sec;
# A reader that cannot open its file never reports the end of its data.
const read_timeout = 1min;

const protocols: table[string] of transport_proto = {
	["tcp"] = tcp, ["udp"] = udp, ["icmp"] = icmp,
} &default=unknown_transport;

global reading = "";  # the input stream's name, while a batch is being read
global lines: vector of string;
global raised = F;  # the batch has been raised, and not yet acknowledged
global busy_until: time;
global pulse_size = -1.0;
global pulse_time: time;
global silence_due: time;

function path_of(name: string): string
	{
	return fmt("%s/zeek/%s", state_dir, name);
	}

function is_our_node(): bool
	{
	if ( ! Cluster::is_enabled() )
		return T;

	if ( |nodes| > 0 )
		return Cluster::node in nodes;

	local first_logger = "";

	for ( name, node in Cluster::nodes )
		if ( node$node_type == Cluster::LOGGER && ( first_logger == "" || name < first_logger ) )
			first_logger = name;

	if ( first_logger == "" )
		return Cluster::local_node_type() == Cluster::MANAGER;

	return Cluster::node == first_logger;
	}

function raise(text: string)
	{
	local finding = from_json(text, Finding);
	local details = from_json(text, Details);

	if ( ! finding$valid || ! details$valid )
		{
		NOTICE([$note=Attack, $msg="A notice that this package cannot read: update it", $sub=text]);
		return;
		}

	local f = finding$v as Finding;

	# The plugin has already made one notice of each incident, so nothing is
	# suppressed unless the site asks: see Notice::type_suppression_intervals.
	local n = Notice::Info($ts=f$ts, $note=f$note, $msg=f$msg, $nids=details$v as Details,
	                       $identifier=cat(f?$src ? cat(f$src) : "", "/", f?$dst ? cat(f$dst) : ""),
	                       $suppress_for=0secs);

	if ( f?$sub )
		n$sub = f$sub;
	if ( f?$uid )
		n$uid = f$uid;
	if ( f?$src )
		n$src = f$src;
	if ( f?$dst )
		n$dst = f$dst;
	if ( f?$n )
		n$n = f$n;
	if ( f$proto in protocols )
		n$proto = protocols[f$proto];
	if ( f?$p )
		n$p = count_to_port(f$p, protocols[f$proto]);

	# An incident's end, with its final counts, is for the log alone: no policy
	# sees it, so that nobody gets a second mail.
	if ( n$nids?$ended && n$nids$ended && n$nids$repeat > 0 )
		{
		add n$actions[Notice::ACTION_LOG];
		Log::write(Notice::LOG, n);
		}
	else
		NOTICE(n);
	}

function acknowledge()
	{
	if ( file_size(path_of("next.json")) < 0 || rename(path_of("next.json"), path_of("done.json")) )
		raised = F;
	else
		busy_until = current_time() + read_timeout;
	}

event NIDS::line(description: Input::EventDescription, tpe: Input::Event, text: string)
	{
	if ( description$name == reading )
		lines += text;
	}

event Input::end_of_data(name: string, source: string)
	{
	# A batch that is not raised now is still there after the restart.
	if ( name != reading || zeek_is_terminating() )
		return;

	Input::remove(name);
	reading = "";

	for ( _, text in lines )
		raise(text);

	Log::flush(Notice::LOG);
	raised = T;
	busy_until = current_time() + settle_time;
	}

function read_batch()
	{
	reading = unique_id("nids-");
	lines = vector();
	busy_until = current_time() + read_timeout;
	Input::add_event([$name=reading, $source=path_of("next.json"), $reader=Input::READER_RAW,
	                  $fields=Line, $want_record=F, $ev=NIDS::line]);
	}

function check_pulse()
	{
	local now = current_time();
	local size = file_size(path_of("pulse"));

	if ( size != pulse_size )
		{
		pulse_size = size;
		pulse_time = now;
		silence_due = now + silent_after;
		}
	else if ( now > silence_due )
		{
		silence_due = now + silent_repeat;
		NOTICE([$note=Plugin_Silent,
		        $msg=fmt("nids-plugin has been silent for %.0f seconds: no traffic is being judged",
		                 interval_to_double(now - pulse_time)),
		        $sub=size < 0 ? fmt("Zeek cannot see %s: check NIDS::state_dir and its group", path_of("pulse"))
		                      : "`nids-plugin status` says why"]);
		}
	}

event NIDS::poll()
	{
	if ( zeek_is_terminating() )
		return;

	schedule poll_interval { NIDS::poll() };
	check_pulse();

	if ( current_time() < busy_until )
		return;

	if ( raised )
		acknowledge();
	else if ( file_size(path_of("next.json")) > 0 )
		read_batch();
	}

event zeek_init()
	{
	# Someone who reads a capture with the site's scripts must not take the site's notices.
	if ( ! is_our_node() || ( reading_traces() && ! exit_only_after_terminate ) )
		return;

	busy_until = current_time();
	pulse_time = current_time();
	silence_due = current_time() + silent_after;
	schedule poll_interval { NIDS::poll() };
	}

event zeek_done()
	{
	if ( raised )
		acknowledge();
	}
