"""Small modules that any part of mentals may use."""
