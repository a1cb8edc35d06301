"""Fast models of slow simulators, from few runs, with an error that you can trust."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so importing costs little.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
