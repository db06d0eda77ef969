"""The lessons: NAME.md is the text, and NAME.py has a function for each `::: exhibit` in it."""
