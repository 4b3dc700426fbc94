"""A study's result as people and programs read it: a page, text, tables or JSON."""

from archbook.report.page import Page
from archbook.report.report import Report

__all__ = ["Page", "Report"]
