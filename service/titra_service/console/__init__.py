"""The console: static pages that call the API with the key that their user gives."""
