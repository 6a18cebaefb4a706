"""The `skillseam` command: a front end over Runtime."""
