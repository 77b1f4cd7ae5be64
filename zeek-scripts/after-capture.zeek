##! Keeps Zeek's clock running once a capture has been read, so that the
##! plugin's notices about it can still be raised:
##!
##!     zeek -r in.pcap nids exit_only_after_terminate=T
##!
##! Network time stops at the last packet, and with it every timer and the
##! flushing of logs. On a live interface this script does nothing.

@load base/frameworks/input

module NIDS;

type Nothing: record {
	text: string;
};

global sleeper = "";

event NIDS::no_output(description: Input::EventDescription, tpe: Input::Event, text: string)
	{
	}

# A child process is the one thing that can wake Zeek while its clock stands still.
function sleep_a_second()
	{
	sleeper = unique_id("nids-");
	Input::add_event([$name=sleeper, $source="sleep 1 |", $reader=Input::READER_RAW,
	                  $fields=Nothing, $want_record=F, $ev=NIDS::no_output]);
	}

event Pcap::file_done(path: string)
	{
	if ( ! exit_only_after_terminate )
		return;

	# Long enough for the open connections to time out and be logged.
	set_network_time(network_time() + 10min);
	sleep_a_second();
	}

event Input::end_of_data(name: string, source: string)
	{
	if ( name != sleeper || zeek_is_terminating() )
		return;

	Input::remove(name);
	set_network_time(network_time() + 1sec);
	sleep_a_second();
	}
