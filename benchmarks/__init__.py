"""Speed measurements and long statistical trials. Each module prints Markdown."""
