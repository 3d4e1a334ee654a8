"""Self-contained HTML pages: each version's report, and the parts that studies share."""
