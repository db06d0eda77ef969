"""What is found among the rows: copies, extremes and missing labels."""
