"""Part and attribute detectors from a few boxes and a crowd (Patterson et al., 2013)."""
