"""From a file to a tuned, saved and verified model."""
