"""`web_search`, and the adapter for search skills."""
