"""What a cell or a column holds: numbers, dates, and what its name says of it."""
