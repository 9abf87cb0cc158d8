name: utilities
profile: utilities
flags: {send_anonymous_usage_stats: false}
models:
  utilities: {+materialized: table}
