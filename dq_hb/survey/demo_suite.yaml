# The edits of the simulated utility survey, in Great Expectations' suite format.
name: simulated_utilities
expectations:
  - type: expect_column_values_to_pass_range_edit
    kwargs: {column: revenue, min: 0}
    severity: critical

  - type: expect_column_values_to_pass_hb_edit
    kwargs: {column: revenue, by: region, c: 14, c_error: 60}
    severity: warning

  - type: expect_column_values_to_pass_hb_edit
    kwargs: {column: revenue, lag: 12, c: 14, c_error: 60}
    severity: warning

  - type: expect_column_values_to_pass_ratio_edit
    kwargs: {column: revenue, against: sales, min: 0.04, max: 0.4}
    severity: warning
    meta: {name: price}

  - type: expect_column_values_to_pass_rolling_range_edit
    kwargs: {column: customers, window: 12, tolerance: 0.35}
    severity: warning
