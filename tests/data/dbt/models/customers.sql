select
    active.id,
    active.email,
    countries.country
from {{ ref("active") }} as active
join {{ ref("countries") }} as countries using (code)
