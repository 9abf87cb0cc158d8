"""Tables and their units: keys, matching, strata, provenance and the id map."""
