"""The loop, its tools and the approvals that guard them."""
