"""Bytes in and out: compression, encodings and safe writes."""
