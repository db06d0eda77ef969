"""File formats other than delimited text, each read into a table."""
