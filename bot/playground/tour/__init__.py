"""The guided tour: a Chat Completions server whose turns are scripted, for when there is no model."""

from bot.playground.tour.script import guide
from bot.playground.tour.server import TourModel

__all__ = ["TourModel", "guide"]
