"""Plumbing that any program needs, each thing in one place."""
