"""Reductions: each turns a form into an easier one, and restores the iterates of that one."""
