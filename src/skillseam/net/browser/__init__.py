"""Real Chromium for one conversation at a time, and what a page says."""
