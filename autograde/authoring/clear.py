"""nbgrader's ClearSolutions, taught to leave an answer sheet runnable."""

from nbformat import NotebookNode
from nbgrader.preprocessors import ClearSolutions

from autograde.authoring.fill import KEYS


class ClearSolutionsAndKeys(ClearSolutions):  # type: ignore[misc]
    def _replace_solution_region(self, cell: NotebookNode, language: str) -> bool:
        # The usual stub would raise at the top level of the cell, and stop Run All.
        if KEYS in cell.source:
            cell.source = cell.source.partition(KEYS)[0]
            return True
        return super()._replace_solution_region(cell, language)
