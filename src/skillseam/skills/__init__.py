"""From folders to capabilities, and running what they describe."""
