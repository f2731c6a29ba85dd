"""Declares the commands that decide on waiting writes."""

from ghconv.features.feature import Feature

FEATURE = Feature()
