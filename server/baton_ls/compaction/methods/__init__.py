"""One file per way of compacting. Each takes a plan, and gives a draft or None when it does not apply."""
