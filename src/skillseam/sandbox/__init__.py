"""Runs a command under a grant, in its skill's own environment."""
