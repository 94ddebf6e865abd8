"""Rosters, submissions and grades, in and out of Canvas and Moodle. Needs no hub."""

from autograde.lms.export import Export, canvas_csv, moodle_worksheet, plain_csv
from autograde.lms.roster import Person, read_roster

__all__ = ["Export", "Person", "canvas_csv", "moodle_worksheet", "plain_csv", "read_roster"]
