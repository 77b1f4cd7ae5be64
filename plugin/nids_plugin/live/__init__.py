"""Runs the detector beside a sensor, for months, without losing or repeating a notice.

   logs -> follower -> shipper == ZeroMQ ==> server -> one Watch (a Detector) per sensor
                          |  <== notices ==
                       outbox -> to_zeek or to_eve

The logs are the queue. Each batch carries the follower's place in them, and a checkpoint
stores that place together with the detector's state. Whenever the two halves meet, the server
says which place its state has reached and the shipper reads on from there. So after a crash of
either half, every flow is counted once.

The follower gives the rows of all the sensor's logs in time order. Its parts:

    folders, sources    which files belong to the sensor, by their names
    catalogue           which file each one is and when it begins, by its rows
    place, survey       which have been read, and which are still to be
    log_file, reading   one open file: its lines, then its flows and events
    gaps, silence       what to say when rows are missing, or stop coming

Reading again raises some notices again. The outbox stores each notice once, and numbers it; the
last step (Zeek, or the EVE file) records the number that it has reached. The server keeps a
notice, in its checkpoints too, until the shipper says that the outbox has it.
"""
