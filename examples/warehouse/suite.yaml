expectations:
  - type: expect_column_values_to_pass_range_edit
    kwargs: {column: revenue, min: 0}
    severity: critical

  - type: expect_column_values_to_pass_adaptive_hb_edit
    kwargs: {column: revenue, related: [sales, customers], season: 12, c: 20}
    severity: warning
