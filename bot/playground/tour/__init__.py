"""The guided tour: a Chat Completions server whose turns are scripted, for when there is no model."""

from bot.playground.tour.model_server import TourModel
from bot.playground.tour.script import guide

__all__ = ["TourModel", "guide"]
