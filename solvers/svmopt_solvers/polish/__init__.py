"""The exact solve on the free variables, which ends a run that is near its optimum."""
