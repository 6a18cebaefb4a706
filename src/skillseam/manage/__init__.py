"""What the page and the command do to skills, models and the home."""
