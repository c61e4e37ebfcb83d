"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file or a setting cannot be used. The message is one line that names it and the cause."""
