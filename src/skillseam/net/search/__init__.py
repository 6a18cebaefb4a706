"""Web search: the back ends' wire formats, and which of them serves a call."""
