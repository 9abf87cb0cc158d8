"""EUREDIT's detectors, which judge several columns at once and say which they suspect."""
