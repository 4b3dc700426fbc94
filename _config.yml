# Jupyter Book's settings: https://jupyterbook.org/v1/customize/config.html
# `archbook build` executes the notebooks itself, and adds the theme and the offline charts and maths.
title: archbook
author: ""
copyright: ""  # a year, such as "2026"
logo: ""  # a picture's path, such as logo.svg

execute:
  execute_notebooks: "off"

exclude_patterns: [out.ipynb]  # what the papermill command on each page writes

bibtex_bibfiles:
  - chapters/references.bib

sphinx:
  extra_extensions: [archbook.book.guard]  # stops `jupyter-book build`, whose site would have no results
  config:
    language: en
    bibtex_default_style: plain
    bibtex_reference_style: author_year
