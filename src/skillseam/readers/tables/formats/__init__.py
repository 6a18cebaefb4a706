"""From a file of each format to grids of untyped text."""
