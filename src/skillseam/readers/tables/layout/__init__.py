"""Where a table lies in its grid: its header, its end, its neighbours and its totals."""
