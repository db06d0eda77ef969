"""The results folder: its records, and reading and cross-checking them."""
