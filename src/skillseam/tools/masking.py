"""The masker for what a tool streams, cuts or saves, which the masking of its result would come too late for."""

from pathlib import Path

from skillseam.net.keys import granted_variables
from skillseam.seams.context import CallContext
from skillseam.seams.masking import Masker
from skillseam.seams.ports import Secrets
from skillseam.seams.workspace import granted_folders


async def masker_for(context: CallContext, secrets: Secrets) -> Masker:
    granted_variables(context, context.skill, secrets)  # An earlier command may have left one in a file.
    masker = secrets.masker(context.user, context.workspace.root)
    own = [Path(context.skill.path)] if context.skill and context.skill.path else []
    await masker.look(*own, *granted_folders(context, "folder", "folder_write"))
    return masker
