"""Why a click does nothing."""


class Refused(Exception):
    """A click that does nothing. The message tells the person why, privately."""


class Erased(Refused):
    def __init__(self) -> None:
        super().__init__("This request has been erased. Please ask again if it is still needed.")


class Repeated(Refused):
    """The second half of a double click, which needs no word unless a form was sent."""
