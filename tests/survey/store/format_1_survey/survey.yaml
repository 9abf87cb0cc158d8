name: firms
frequency: monthly
start: 2024-01
key: id
label: name
source: {path: 'in/{period}.parquet'}
suites: suite.yaml
settle_seconds: 0
exclude:
  id: [0]
finals: {path: 'final {period}.parquet'}
store: store
