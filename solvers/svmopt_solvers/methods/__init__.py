"""Our own methods. Each is a generator of iterates; see `svmopt_solvers.forms.solver`."""
