"""The release's number, apart from the public names so that every layer can read it."""

__version__ = "0.1.0"
