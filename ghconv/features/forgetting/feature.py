"""Declares the command that forgets a thread."""

from ghconv.features.feature import Feature

FEATURE = Feature()
