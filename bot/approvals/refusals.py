"""Why a click does nothing."""


class Refused(Exception):
    """A click that does nothing. The message tells the person why, privately."""


class Erased(Refused):
    def __init__(self) -> None:
        super().__init__("This request has been erased. Please ask again if it is still needed.")


class Repeated(Refused):
    """The second click of a double click. The person is told only if it submitted a form."""
