"""What lasts: transcripts, files, grants and keys."""
