##! Writes flow.log: the running sums from which CICFlowMeter's features follow.
##! `nids-plugin features flow.log` turns them into that tool's columns.
##!
##! A flow is what the corrected CICFlowMeter calls one: the packets between two
##! endpoints for 120 s from the first, or until a SYN reuses a closed connection.
##! Rows are written in the order that their flows began, 120 s later.
##! Times are whole microseconds, so that the sums are exact, and sizes are payload bytes.

@load base/utils/site

module FlowLog;

export {
	redef enum Log::ID += { LOG };

	## Filters which flows are logged.
	global log_policy: Log::PolicyHook;

	## The most flows to hold. Beyond it, the oldest is written before its time is up.
	const max_flows = 250000 &redef;

	## The packets of one direction.
	type Side: record {
		packets: count &log &default=0;
		## Payload: its sum, sum of squares and extremes.
		bytes: count &log &default=0;
		size_squares: count &log &default=0;
		size_min: count &log &default=0;
		size_max: count &log &default=0;
		## Packets that had a payload.
		data_packets: count &log &default=0;
		## Bytes of TCP and UDP headers. For other protocols, all that follows the IP header.
		headers: count &log &default=0;
		## When the first and the last packet came, counted from the flow's start.
		first: int &log &default=+0;
		last: int &log &default=+0;
		## Gaps between packets: their sum of squares and extremes.
		gap_squares: int &log &default=+0;
		gap_min: int &log &default=+0;
		gap_max: int &log &default=+0;
		## Packets with each TCP flag.
		syn: count &log &default=0;
		fin: count &log &default=0;
		rst: count &log &default=0;
		psh: count &log &default=0;
		urg: count &log &default=0;
		## A bulk is a run of four or more payloads, with no reply and no pause over 1 s.
		bulks: count &log &default=0;
		bulk_packets: count &log &default=0;
		bulk_bytes: count &log &default=0;
		bulk_time: int &log &default=+0;

		# The present run: its first and last payload, and the counters before it.
		run_start: int &default=-2000000;
		run_end: int &default=-2000000;
		run_packets: count &default=0;
		run_bytes: count &default=0;
	};

	## The lengths of some periods.
	type Periods: record {
		n: int;
		sum: int;
		squares: int;
		min: int;
		max: int;
	} &log;

	## One row of flow.log.
	type Info: record {
		## The time of the flow's first packet.
		ts: time &log;
		## The connection of that packet, as in conn.log.
		uid: string &log;
		id: conn_id &log;
		proto: transport_proto &log;
		local_orig: bool &log &optional;
		local_resp: bool &log &optional;
		## 1 if CICFlowMeter's forward direction is from Zeek's responder.
		reversed: count &log &default=0;
		## How long a TCP connection had lasted when this flow took over from its last one.
		age: int &log &default=+0;
		fwd: Side &log;
		bwd: Side &log;
		## Gaps between packets of either direction.
		gap_squares: int &log &default=+0;
		gap_min: int &log &default=+0;
		gap_max: int &log &default=+0;
		## Gaps over 5 s, and the periods of traffic before them.
		idle: Periods &log &optional;
		active: Periods &log &optional;
		## TCP packets without ACK, with CWR and with ECE.
		no_ack: count &log &default=0;
		cwr: count &log &default=0;
		ece: count &log &default=0;
		## The first packet, which some of CICFlowMeter's columns leave out.
		first_backward: count &log &default=0;
		first_flags: count &log &default=0;
		first_size: count &log &default=0;
		## The shortest forward header.
		header_min: count &log &default=0;
		## The TCP window of the first packet, and of the last backward packet.
		first_window: count &log &default=0;
		bwd_window: count &log &default=0;

		src: addr;	# the forward sender
		last: int &default=+0;
		active_since: int &default=+0;
		deadline: time;	# zero once the flow takes no more packets
		closing: count &default=0;
	};
}

redef record connection += {
	flow_log: Info &optional;
};

const FLOW_TIME = 120 sec;
const IDLE_GAP = +5000000;
const BULK_GAP = +1000000;
const BULK_PACKETS = 4;

const TH_PUSH_ACK = TH_PUSH | TH_ACK;
const TH_ECE = 64;
const TH_CWR = 128;

# Values of Info$closing.
const OPEN = 0;
const ONE_FIN = 1;
const BOTH_FINS = 2;
const CLOSED = 3;

const NO_PERIODS = Periods($n=0, $sum=0, $squares=0, $min=0, $max=0);

type Endpoints: record {
	a: addr;
	a_port: port;
	b: addr;
	b_port: port;
};

# Flows outlive connections: Zeek drops an unanswered one after 5 s, and makes a new one for a retry.
global flows: table[Endpoints] of Info;

# Flows that are not written yet, numbered in the order that they began.
global queue: table[count] of Info;
global begun = 0;
global written = 0;

# Zeek has this built in from 7.1 on. network_time() would not do: it stands still for a packet
# that is out of order.
@ifndef ( get_current_packet_ts )
function get_current_packet_ts(): time
	{
	local packet = get_current_packet();
	return double_to_time(packet$ts_sec + packet$ts_usec / 1e6);
	}
@endif

# The same key, whichever end Zeek took for the originator.
function endpoints(id: conn_id): Endpoints
	{
	if ( id$orig_h < id$resp_h || ( id$orig_h == id$resp_h && id$orig_p < id$resp_p ) )
		return Endpoints($a=id$orig_h, $a_port=id$orig_p, $b=id$resp_h, $b_port=id$resp_p);

	return Endpoints($a=id$resp_h, $a_port=id$resp_p, $b=id$orig_h, $b_port=id$orig_p);
	}

function end_run(s: Side)
	{
	if ( s$data_packets - s$run_packets < BULK_PACKETS )
		return;

	++s$bulks;
	s$bulk_packets += s$data_packets - s$run_packets;
	s$bulk_bytes += s$bytes - s$run_bytes;
	s$bulk_time += s$run_end - s$run_start;
	}

function write_oldest()
	{
	local f = queue[written];
	delete queue[written];
	++written;

	if ( f$deadline != 0 )
		{
		delete flows[endpoints(f$id)];
		f$deadline = 0;
		}

	if ( f$fwd$data_packets + f$bwd$data_packets >= BULK_PACKETS )
		{
		end_run(f$fwd);
		end_run(f$bwd);
		}

	if ( ! f?$idle )
		f$idle = f$active = NO_PERIODS;

	# Zeek may have flipped the connection since its first packet.
	if ( f$src != f$id$orig_h )
		f$reversed = 1;

	if ( |Site::local_nets| > 0 )
		{
		f$local_orig = f$id$orig_h in Site::local_nets;
		f$local_resp = f$id$resp_h in Site::local_nets;
		}

	Log::write(LOG, f);
	}

event write_due()
	{
	local now = network_time();

	while ( written < begun && now - queue[written]$ts > FLOW_TIME )
		write_oldest();

	schedule 1 sec { write_due() };
	}

# The flow for a packet whose connection has none that is open.
function find_flow(c: connection, p: pkt_hdr, ts: time, src: addr): Info
	{
	local key = endpoints(c$id);
	local flags = p?$tcp ? p$tcp$flags : 0;

	if ( key in flows )
		{
		local held = flows[key];

		if ( ts <= held$deadline && ( held$closing != CLOSED || flags & TH_SYN == 0 ) )
			return held;

		held$deadline = 0;
		c$flow_log = held;
		}

	local f = Info($ts=ts, $uid=c$uid, $id=c$id, $proto=get_port_transport_proto(c$id$resp_p),
	    $fwd=Side(), $bwd=Side(), $src=src, $deadline=ts + FLOW_TIME, $first_flags=flags);

	# A TCP connection that goes on keeps its direction and its age.
	if ( c?$flow_log && p?$tcp )
		{
		local before = c$flow_log;

		if ( before$closing != CLOSED || flags & ( TH_SYN | TH_ACK ) != TH_SYN )
			{
			f$src = before$src;
			f$age = before$age + double_to_int(( ts - before$ts ) / 1 usec);
			}
		}

	if ( begun - written >= max_flows )
		write_oldest();

	flows[key] = f;
	queue[begun] = f;
	++begun;
	return f;
	}

function add_period(to: Periods, length: int)
	{
	++to$n;
	to$sum += length;
	to$squares += length * length;

	if ( length < to$min || to$n == 1 )
		to$min = length;

	if ( length > to$max )
		to$max = length;
	}

function end_idle(f: Info, now: int)
	{
	if ( ! f?$idle )
		{
		f$idle = copy(NO_PERIODS);
		f$active = copy(NO_PERIODS);
		}

	add_period(f$idle, now - f$last);

	if ( f$last > f$active_since )
		add_period(f$active, f$last - f$active_since);

	f$active_since = now;
	}

# Any TCP packet but a plain ACK or PSH+ACK of an open connection.
function count_flags(f: Info, s: Side, flags: count)
	{
	if ( flags & TH_SYN != 0 ) ++s$syn;
	if ( flags & TH_ACK == 0 ) ++f$no_ack;

	if ( flags & ( TH_PUSH | TH_URG | TH_ECE | TH_CWR ) != 0 )
		{
		if ( flags & TH_PUSH != 0 ) ++s$psh;
		if ( flags & TH_URG != 0 ) ++s$urg;
		if ( flags & TH_ECE != 0 ) ++f$ece;
		if ( flags & TH_CWR != 0 ) ++f$cwr;
		}

	if ( flags & ( TH_FIN | TH_RST ) == 0 )
		{
		if ( f$closing == BOTH_FINS && flags & TH_ACK != 0 )
			f$closing = CLOSED;
		return;
		}

	if ( flags & TH_FIN != 0 ) ++s$fin;
	if ( flags & TH_RST != 0 ) ++s$rst;

	# CICFlowMeter lets no first packet close a flow.
	if ( f$fwd$packets + f$bwd$packets == 0 )
		return;

	if ( flags & TH_FIN == 0 )
		f$closing = CLOSED;
	else if ( f$closing == OPEN )
		f$closing = ONE_FIN;
	else if ( f$closing == ONE_FIN && f$fwd$fin > 0 && f$bwd$fin > 0 )
		f$closing = BOTH_FINS;
	}

# Runs for every packet, so the common case calls no function of this script.
event new_packet(c: connection, p: pkt_hdr)
	{
	local ts = get_current_packet_ts();
	local src = p?$ip ? p$ip$src : p$ip6$src;
	local f: Info;

	if ( ! c?$flow_log )
		f = c$flow_log = find_flow(c, p, ts, src);
	else
		{
		f = c$flow_log;

		if ( ts > f$deadline || ( f$closing == CLOSED && p?$tcp && p$tcp$flags & TH_SYN != 0 ) )
			f = c$flow_log = find_flow(c, p, ts, src);
		}

	local now = double_to_int(( ts - f$ts ) / 1 usec);
	local forward = src == f$src;
	local s = forward ? f$fwd : f$bwd;
	local size: count;
	local header: count;

	if ( p?$tcp )
		{
		local t = p$tcp;
		local flags = t$flags;
		size = t$dl;
		header = t$hl;

		if ( f$closing == BOTH_FINS )
			count_flags(f, s, flags);
		else if ( flags == TH_PUSH_ACK )
			++s$psh;
		else if ( flags != TH_ACK )
			count_flags(f, s, flags);

		if ( ! forward )
			f$bwd_window = t$win;
		else if ( header < f$header_min )
			f$header_min = header;
		}
	else if ( p?$udp )
		{
		size = p$udp$ulen > 8 ? p$udp$ulen - 8 : 0;
		header = 8;
		}
	else
		{
		size = 0;
		header = p?$ip6 ? p$ip6$len : p$ip$len > p$ip$hl ? p$ip$len - p$ip$hl : 0;
		}

	local gap = now - f$last;

	if ( s$packets > 1 )
		{
		local own_gap = now - s$last;
		s$gap_squares += own_gap * own_gap;

		if ( own_gap > s$gap_max ) s$gap_max = own_gap;
		else if ( own_gap < s$gap_min ) s$gap_min = own_gap;
		}
	else
		{
		if ( s$packets == 0 )
			{
			s$first = now;
			s$size_min = size;
			}
		else
			{
			s$gap_min = s$gap_max = now - s$last;
			s$gap_squares = s$gap_min * s$gap_min;
			}

		local earlier = f$fwd$packets + f$bwd$packets;

		if ( earlier == 1 )
			f$gap_min = f$gap_max = gap;
		else if ( earlier == 0 )
			{
			f$first_size = size;

			if ( p?$tcp ) f$first_window = p$tcp$win;

			if ( forward ) f$header_min = header;
			else f$first_backward = 1;
			}
		}

	f$gap_squares += gap * gap;

	if ( gap > f$gap_max ) f$gap_max = gap;
	else if ( gap < f$gap_min ) f$gap_min = gap;

	if ( gap > IDLE_GAP )
		end_idle(f, now);

	if ( size == 0 )
		s$size_min = 0;
	else
		{
		if ( ( forward ? f$bwd : f$fwd )$run_end > s$run_start || now - s$run_end > BULK_GAP )
			{
			if ( s$data_packets - s$run_packets >= BULK_PACKETS )
				end_run(s);

			s$run_start = now;
			s$run_packets = s$data_packets;
			s$run_bytes = s$bytes;
			}

		s$run_end = now;
		++s$data_packets;
		s$bytes += size;
		s$size_squares += size * size;

		if ( size > s$size_max ) s$size_max = size;
		else if ( size < s$size_min ) s$size_min = size;
		}

	++s$packets;
	s$headers += header;
	f$last = s$last = now;
	}

event zeek_init()
	{
	Log::create_stream(LOG, Log::Stream($columns=Info, $path="flow", $policy=log_policy));
	schedule 1 sec { write_due() };
	}

event zeek_done()
	{
	while ( written < begun )
		write_oldest();
	}
