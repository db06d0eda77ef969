"""svmopt against its peers: `python -m experiments.benchmark --help`."""
