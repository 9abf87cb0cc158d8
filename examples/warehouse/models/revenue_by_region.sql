-- What gets published: the finals' totals, and how many of their flags nobody has decided.
with undecided as (
    select period, utility_id, count(*) as flags
    from {{ source('editing', 'utilities_flags') }}
    where decision is null
    group by all
)

select
    period,
    region,
    sum(revenue) as revenue,
    count(*) filter (revenue_status = 'corrected') as corrections,
    coalesce(sum(flags), 0) as undecided_flags
from {{ source('editing', 'utilities_final') }}
left join undecided using (period, utility_id)
where unit_excluded is null
group by all
