"""The companion worker `notifications`, which tells people about syncs, health and Promotions."""
