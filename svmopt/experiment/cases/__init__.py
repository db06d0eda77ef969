"""A case's data and its problem."""
