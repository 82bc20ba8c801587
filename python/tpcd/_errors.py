class Error(Exception):
    """The base of this package's errors, and what libtpcd's failures raise."""


class FormatError(Error, ValueError):
    """A message, a file or a column breaks the format."""


class AbsentError(Error, LookupError):
    """A frame lacks the table, the column or the conditions that were asked for."""


class DeliveryError(Error):
    """Frames that were sent may not have arrived."""
