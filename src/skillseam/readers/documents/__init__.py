"""Word, PowerPoint, PDF, HTML, JSON and plain text, as text with an outline and pages."""
