"""The commands and their options. These modules load at every start, so they import little."""
