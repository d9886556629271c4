"""What follows from a chat's facts. Each part is updated from the facts that changed, not built again from all."""
