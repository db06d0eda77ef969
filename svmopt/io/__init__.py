"""Files in and out: data sets, tables and model files."""
