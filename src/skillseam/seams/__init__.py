"""Where models, tools and skills plug in, and the small protocols that the chain needs."""
