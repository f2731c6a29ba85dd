"""Runs that work side by side never choose the same port."""

from contextlib import closing
from itertools import islice

from bench.rig import reserved_ports


def test_two_runs_are_given_different_ports():
    with closing(reserved_ports()) as one, closing(reserved_ports()) as other:
        first, second = set(islice(one, 150)), set(islice(other, 150))
    assert len(first | second) == 300
