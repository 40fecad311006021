"""Work that is split into shards and spread over processes: what ``bench`` and ``sweep`` share."""
