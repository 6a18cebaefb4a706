"""Loaded by Python in a command that holds keys.

PYTHONSAFEPATH keeps the workspace off the import path, but also a script's own folder. This gives that back.
"""

import os
import sys

_script = (getattr(sys, "argv", None) or [""])[0]
_folder = os.path.realpath("." if _script in ("", "-", "-c", "-m") else f"{os.path.realpath(_script)}/..")
if os.environ.get("SKILL_DIR") and (_folder + os.sep).startswith(os.path.realpath(os.environ["SKILL_DIR"]) + os.sep):
    sys.path.insert(0, _folder)
