"""FHIR R4 resources as stays and events, for CDS Hooks calls and bulk exports alike."""
