"""What a Runtime hands out: conversations, single calls, and the management of skills."""
