"""Turn a file, as people really save it, into typed tables. All of this runs in a worker.

Every format but Parquet becomes rows of text. `layout` finds the header and the records among
them, `columns` proposes each column's type from a sample, and `convert` has DuckDB hold every
row to that proposal.
"""
