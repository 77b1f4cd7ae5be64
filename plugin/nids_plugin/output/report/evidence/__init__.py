"""What the logs of a sensor hold about an incident, for deciding whether it is real."""
