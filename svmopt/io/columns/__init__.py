"""What a table's columns hold: numbers, categories and wild values."""
