"""Short experiments, each a model of how to use the library. `mixtime gallery` runs them all.

Each module has a docstring whose first line says what it shows, and `draw(small=False)`, which returns the
Axes or the Figure of its picture. At full size it takes seconds, and with `small` about one. It is seeded,
needs no file and writes none, and may print a table.
In a copy of your own, import from `mixtime.samplers`, `mixtime.estimators` and `mixtime.experiments`.
"""
