"""Runs the detector beside a sensor, for months, without losing or repeating a notice.

    log -> follower -> shipper == ZeroMQ ==> server -> one Watch (a Detector) per sensor
                          |  <== notices ==
                       outbox -> to_zeek or to_eve

The log is the queue. Each batch carries the follower's place in the log, and a checkpoint
stores that place together with the detector's state. Whenever the two halves meet, the server
says which place its state has reached and the shipper reads on from there. So after a crash of
either half, every flow is counted once.

Reading again raises some notices again. The outbox stores each notice once, and numbers it; the
last step (Zeek, or the EVE file) records the number that it has reached. The server keeps a
notice, in its checkpoints too, until the shipper says that the outbox has it.
"""
