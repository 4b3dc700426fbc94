"""The theme, and one module a study: a result in, its figures and tables out. Charts estimate nothing."""
