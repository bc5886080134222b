"""What the larger commands do once their options are parsed. Each is imported at first use."""
