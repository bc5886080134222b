"""The checks of `mentals doctor` find whether a set-up works, and what to do if it does not."""
