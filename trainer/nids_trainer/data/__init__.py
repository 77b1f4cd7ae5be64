"""Files to training samples: CSV data sets, labelled logs, and simulated traffic."""
