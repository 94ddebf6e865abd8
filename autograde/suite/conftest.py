"""Lets plain `pytest` run the hidden suite, on the references."""

from autograde.hidden.fixtures import answer, draw, pytest_configure

__all__ = ["answer", "draw", "pytest_configure"]
