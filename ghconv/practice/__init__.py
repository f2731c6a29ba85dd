"""Provides a GitHub and a model to practise on, both on loopback. The demo and the tests use them."""

from ghconv.practice.github import PracticeGitHub
from ghconv.practice.model import PracticeModel

__all__ = ["PracticeGitHub", "PracticeModel"]
