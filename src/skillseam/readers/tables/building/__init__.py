"""From a grid and its layout to a typed table."""
