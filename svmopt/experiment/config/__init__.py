"""The config file: its keys, grids and plug-ins."""
