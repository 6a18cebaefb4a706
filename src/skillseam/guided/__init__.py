"""All that code does for a small model, or for one with no tools. The rest of it loads when such a model answers."""

from skillseam.chat.guide import Guide
from skillseam.protocol.model import ModelTraits


class Guides:
    id = "skillseam:guided"

    def guide_for(self, traits: ModelTraits) -> Guide | None:
        if traits.tools and not traits.small:
            return None
        from skillseam.guided.guides import ReadingGuide, SmallGuide

        return SmallGuide(traits) if traits.small else ReadingGuide(traits)
