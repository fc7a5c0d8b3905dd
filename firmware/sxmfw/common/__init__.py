"""What every layer shares: parts, readings, timers and errors."""
