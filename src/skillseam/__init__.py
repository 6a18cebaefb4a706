"""Run any Agent Skill in chat: with any model, in a sandbox, with an exact reason when it cannot run."""
