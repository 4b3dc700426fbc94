"""Plan a book's pages, execute them with papermill, render them with Jupyter Book, and publish the site.

The build knows no study. The process that runs `build` imports little, so that a build with nothing
to do is quick: papermill and Sphinx are imported only by its children (see `processes`).
"""
