# The edits that Winkler et al. compare on residential revenue in the EIA-861M.
name: eia861m
expectations:
  - type: expect_column_values_to_pass_hb_edit
    kwargs: {column: Residential Revenue, lag: 12, u: 0.5, c: 40}
    severity: warning
    meta: {name: hb_last_year}

  - type: expect_column_values_to_pass_hb_edit
    kwargs: {column: Residential Revenue, against: Residential Sales, u: 0.5, c: 40}
    severity: warning
    meta: {name: hb_sales}

  - type: expect_column_values_to_pass_rolling_range_edit
    kwargs: {column: Residential Revenue, window: 12, tolerance: 0.35}
    severity: warning
    meta: {name: rolling_range}

  # Thousands of dollars per MWh are dollars per kWh. These limits are ours, not the paper's.
  - type: expect_column_values_to_pass_ratio_edit
    kwargs: {column: Residential Revenue, against: Residential Sales, min: 0.02, max: 0.6}
    severity: warning
    meta: {name: price}
