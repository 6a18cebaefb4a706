"""LLM services. A provider only translates."""
