"""Models that run on this machine, on llama.cpp."""
