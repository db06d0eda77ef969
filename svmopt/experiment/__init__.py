"""Experiments: config → plan → runs in worker processes → stored results → cross-check."""
