name: utilities
frequency: monthly
start: 2025-11
key: utility_id
label: name
source: {asset: sales, period: month}
suites: suite.yaml
finalise: unattended
warehouse: {io_manager: io_manager, dataset: editing}
