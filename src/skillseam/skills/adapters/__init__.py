"""Type adapters: the first thing that a skill of each type does with its input."""
