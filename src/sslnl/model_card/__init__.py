"""Cards for what goes on the Hub."""
