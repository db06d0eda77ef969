"""A grid search along paths of C."""
