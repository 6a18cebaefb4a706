"""Whether a skill works here: its lint, its scripts and its author's cases. `manage/skills/testing.py` runs them."""
