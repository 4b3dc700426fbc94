"""The failures that a user can mend. The command line prints them without a traceback."""


class ArchbookError(Exception):
    """The base of every error that archbook raises on purpose."""

    exit_status = 1


class InputError(ArchbookError):
    """Bad input or usage. The message names the file, the place and the mend."""

    exit_status = 2


class BuildError(ArchbookError):
    """A page failed, or the site could not be rendered or published."""
