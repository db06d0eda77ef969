"""The one loop around every solver: budgets, stalls, traces and the guard around plug-ins."""
