"""Other SVM libraries as solvers. Each takes a formulation, and yields standard-form iterates."""
