"""ctxtoll shows, explains and cuts what Claude Code's context costs."""

__version__ = "0.1.0"
