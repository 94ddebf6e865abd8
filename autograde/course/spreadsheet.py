"""Text in files that people open with a spreadsheet."""


def as_text(cell: str) -> str:
    """Keep a cell from being read as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
