"""The audit store: SQLite or PostgreSQL, through SQLAlchemy Core."""
