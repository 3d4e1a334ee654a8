"""The `titra` command: arguments and printing."""
