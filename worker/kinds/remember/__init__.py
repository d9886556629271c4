"""What the switch `remember` adds: reading an old chat in one job, repairing memories, and its likely cost."""
