-- A row for each utility and month, from the simulated files that `dq-hb demo --no-ui` writes.
with files as (
    select *, strptime(parse_filename(filename, true), '%Y-%m')::date as month
    from read_csv('dq-hb-demo/*/*.csv', filename = true, union_by_name = true)
)

select month, utility_id, name, region, revenue, sales, customers
from files
where contains(filename, 'responses') = (month >= '2025-11-01')
