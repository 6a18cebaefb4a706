"""What a call changed in the workspace: artifacts, diffs, and the way back."""
