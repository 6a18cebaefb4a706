"""Managing skills: listing, installing, setting up, watching and testing them."""
