"""The NATS side: queues, leases, reports and the messages in them."""
