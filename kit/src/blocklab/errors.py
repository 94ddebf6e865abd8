"""The exceptions that are shown to a person as they stand."""


class BlocklabError(Exception):
    """A bad call or bad input. The message is one line that names the cause."""


class ModelUnavailable(BlocklabError):
    """A pretrained model cannot be had. Demonstrations say so and carry on."""
