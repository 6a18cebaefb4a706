"""From bytes to tables and text. Knows nothing of chat."""
