"""The judges: the duality gap and the KKT residuals of each form, from the data and the point alone."""
