"""These modules draw what the commands show: a run's progress, reports and tables."""
