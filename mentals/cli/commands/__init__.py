"""These modules declare the commands. They load at every start, so they import little."""
