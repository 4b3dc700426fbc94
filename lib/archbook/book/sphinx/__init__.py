"""Render prose with Jupyter Book, through an extension and a theme that make the site self-contained."""

RENDER = f"{__name__}.render:render"
"""The function that a child process calls. Only the child imports Sphinx."""
