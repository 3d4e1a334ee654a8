"""The routes of the native API, each a thin layer over the service."""
