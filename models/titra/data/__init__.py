"""Reading a folder of tables into windows."""
