"""Work on all that a home holds: backup, transfer, retention and erasure."""
