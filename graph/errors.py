"""Failures whose messages are written for the people who will read them."""

from collections.abc import Mapping


class SetupError(Exception):
    """A setting is missing or wrong. The message is one line that names it and the fix."""


class TurnFailed(Exception):
    """The team could not answer. The message is short and safe to post in the thread."""


class Halt(Exception):
    """Raised by the host to end a turn at once. The graph lets it through untouched."""


class Postponed(Halt):
    """An approved call has done nothing yet, and is to be performed anew once its asker replies."""


class ToolError(Exception):
    """A tool failed and changed nothing. The message goes to the agent, so it names the fix."""


class InvalidArguments(ToolError):
    """Some arguments are wrong. `problems` maps each one's name to what is wrong with it."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(" ".join(f"{name}: {problem}" for name, problem in problems.items()))
        self.problems = dict(problems)


class PreviewOutdated(ToolError):
    """What was approved no longer holds, so nothing was done and people must be asked again."""


class OutcomeUnknown(ToolError):
    """An action was begun and may or may not have taken effect."""
