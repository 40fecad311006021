"""Horizons, hazards and trends from tables of runs. Data frames go in and come out."""

from .hazard import Hazard, HazardRatio, hazard, hazard_by, hazard_ratio

__all__ = ["Hazard", "HazardRatio", "hazard", "hazard_by", "hazard_ratio"]
