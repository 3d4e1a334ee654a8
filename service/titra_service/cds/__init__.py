"""CDS Hooks 2.0: discovery, the `patient-view` and `order-sign` hooks, and feedback."""
