"""Orders skills for a request, by type, attachment, words and meaning."""
