"""The problems that solvers take, and the iterates and results that they give."""
