"""Cell compaction: the smallest fleet that serves a demand, by a policy and at best."""
