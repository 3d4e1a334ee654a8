"""Published datasets to a folder of stays and events. The rules are SQL, in `sql/`."""
