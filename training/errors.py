class PoserError(Exception):
    """A failure whose message tells the user its cause, and needs no traceback."""
