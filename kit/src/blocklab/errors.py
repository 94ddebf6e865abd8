"""The one exception that is shown to a person as it stands."""


class BlocklabError(Exception):
    """A bad call or bad input. The message is one line that names the cause."""
