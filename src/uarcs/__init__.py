"""The most accuracy from a language model for a given compute budget."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `uarcs --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
