"""Timed events to windows. Files, requests and FHIR all pass through `window_events`."""

from titra.events.doses import dose_of
from titra.events.live import Event, edges_of, window_stay

__all__ = ["Event", "dose_of", "edges_of", "window_stay"]
