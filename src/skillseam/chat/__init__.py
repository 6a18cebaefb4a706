"""The chain: snapshot, planner, executor, history, and the loop around them."""
