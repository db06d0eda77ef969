"""Wrappers around general QP libraries."""
