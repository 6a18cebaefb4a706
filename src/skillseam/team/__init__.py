"""What several machines share, and Temporal, which hands their turns out."""
