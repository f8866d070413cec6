"""Emotion recognition with scores that hold for new speakers. `__init__.pyi` lists the public names."""

import lazy_loader

__version__ = "0.2.0"

# Imported on first use: torch and Lightning take seconds, and `emotion --help` needs neither.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
