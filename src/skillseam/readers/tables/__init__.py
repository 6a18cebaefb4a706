"""Spreadsheets and delimited text as typed tables. `jobs` is the way in."""
