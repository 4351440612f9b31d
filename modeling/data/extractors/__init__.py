"""Documents that are not plain text become text here, each kind through its own library. Nothing is fetched or run.

In that text a tab ends a cell, a blank line ends a block, and a form feed ends a page.
"""
