"""Small, independent extractors that read a skill's metadata, text and scripts. Nothing here runs a skill."""
