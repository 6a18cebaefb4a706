"""Turns run by Temporal, on any number of workers: a front end over Runtime."""
