"""The one Conversation: its inbox, its turns and their live events; and the one way to drive a call."""
