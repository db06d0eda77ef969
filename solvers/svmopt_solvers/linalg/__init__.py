"""Linear algebra that knows nothing of SVMs: factorisations, structured systems and iterations."""
