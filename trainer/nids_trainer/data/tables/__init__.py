"""Data sets that come as CSV tables of ready features: CICFlowMeter's and NSL-KDD."""
