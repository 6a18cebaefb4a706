"""`document_read`, and the adapter for document skills."""
