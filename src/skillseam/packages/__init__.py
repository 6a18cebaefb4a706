"""Each skill's own Python and Node packages, and its lasting home folder."""
