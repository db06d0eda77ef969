"""Running one job fairly, in a worker process here or on a cluster."""
