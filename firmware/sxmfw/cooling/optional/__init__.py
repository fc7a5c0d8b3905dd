"""What only some boards have. `build` imports a module only for a board that uses it."""
