"""Choosing, offering, testing and fetching models, and their keys."""
