"""A period's totals, why they have changed, and how far they can be trusted."""
