"""Tool services, one module a family."""
