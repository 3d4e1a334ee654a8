"""Many stays at once: in one call, as a stream, or as a job."""
