"""The code that runs in the supervisor and its forks.

It imports nono's extension and as little of the standard library as it can (not pathlib), to start and fork quickly.
"""
