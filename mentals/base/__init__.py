"""Any part of mentals may use these small modules."""
